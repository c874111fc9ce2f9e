/* platform.h for Windows. */
#pragma once

#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <windows.h>

static inline int64_t os_nanoseconds(void) {
    LARGE_INTEGER now, frequency;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&frequency);
    const int64_t ticks = now.QuadPart, per_second = frequency.QuadPart;
    return ticks / per_second * 1000000000 + ticks % per_second * 1000000000 / per_second;
}

static inline int64_t os_rough_nanoseconds(void) { return (int64_t)GetTickCount64() * 1000000; }

/* Windows counts a thread's time in ticks of 16 ms. */
static inline int64_t os_thread_nanoseconds(void) { return os_nanoseconds(); }

typedef struct {
    HANDLE handle;
    void (*work)(int number);
    int number;
} os_thread;

static inline unsigned __stdcall enter_thread(void *started) {
    const os_thread *thread = started;
    thread->work(thread->number);
    return 0;
}

static inline bool os_start_thread(os_thread *thread, void (*work)(int number), int number) {
    thread->work = work, thread->number = number;
    thread->handle = (HANDLE)_beginthreadex(NULL, 0, enter_thread, thread, 0, NULL);
    return thread->handle != NULL;
}

static inline void os_join(os_thread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

static inline void os_sleep(int64_t nanoseconds) { Sleep((DWORD)(nanoseconds / 1000000)); }

static inline void os_yield(void) { SwitchToThread(); }

static inline void os_after_fork(void (*mend)(void)) { (void)mend; }

typedef struct {
    SRWLOCK lock;
    CONDITION_VARIABLE condition;
} os_signal;

#define OS_SIGNAL                                                                                                      \
    { SRWLOCK_INIT, CONDITION_VARIABLE_INIT }

static inline void os_lock(os_signal *signal) { AcquireSRWLockExclusive(&signal->lock); }

static inline void os_unlock(os_signal *signal) { ReleaseSRWLockExclusive(&signal->lock); }

static inline void os_wait(os_signal *signal) {
    SleepConditionVariableSRW(&signal->condition, &signal->lock, INFINITE, 0);
}

static inline void os_wake_all(os_signal *signal) { WakeAllConditionVariable(&signal->condition); }
