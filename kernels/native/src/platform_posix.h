/* platform.h for Linux, macOS, Android and the like. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

static inline int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline int64_t os_nanoseconds(void) { return read_clock(CLOCK_MONOTONIC); }

static inline int64_t os_rough_nanoseconds(void) {
#ifdef CLOCK_MONOTONIC_COARSE
    return read_clock(CLOCK_MONOTONIC_COARSE);
#else
    return read_clock(CLOCK_MONOTONIC);
#endif
}

static inline int64_t os_thread_nanoseconds(void) { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

typedef struct {
    pthread_t handle;
    void (*work)(int number);
    int number;
} os_thread;

static inline void *enter_thread(void *started) {
    const os_thread *thread = started;
    thread->work(thread->number);
    return NULL;
}

static inline bool os_start_thread(os_thread *thread, void (*work)(int number), int number) {
    sigset_t all, previous;
    thread->work = work, thread->number = number;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const bool has_started = pthread_create(&thread->handle, NULL, enter_thread, thread) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return has_started;
}

static inline void os_join(os_thread *thread) { pthread_join(thread->handle, NULL); }

static inline void os_sleep(int64_t nanoseconds) {
    nanosleep(&(struct timespec){.tv_sec = nanoseconds / 1000000000, .tv_nsec = nanoseconds % 1000000000}, NULL);
}

static inline void os_yield(void) { sched_yield(); }

static inline void os_after_fork(void (*mend)(void)) { pthread_atfork(NULL, NULL, mend); }

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
} os_signal;

#define OS_SIGNAL                                                                                                      \
    { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER }

static inline void os_lock(os_signal *signal) { pthread_mutex_lock(&signal->mutex); }

static inline void os_unlock(os_signal *signal) { pthread_mutex_unlock(&signal->mutex); }

static inline void os_wait(os_signal *signal) { pthread_cond_wait(&signal->condition, &signal->mutex); }

static inline void os_wake_all(os_signal *signal) { pthread_cond_broadcast(&signal->condition); }
