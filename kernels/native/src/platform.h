/* What the engine asks of an operating system: clocks, threads, and a way for threads to sleep until woken. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef _WIN32
#include "platform_windows.h"
#else
#include "platform_posix.h"
#endif

/* Each of those defines the types `os_thread` and `os_signal`, the initializer OS_SIGNAL, and these functions. */

static inline int64_t os_nanoseconds(void);
/* Cheaper, and may be off by some milliseconds. */
static inline int64_t os_rough_nanoseconds(void);
/* How long this thread has run. Where that is not known to well under a millisecond, it is `os_nanoseconds`. */
static inline int64_t os_thread_nanoseconds(void);

/* False if the system refuses. The new thread leaves signals to the program's own. */
static inline bool os_start_thread(os_thread *thread, void (*work)(int number), int number);
static inline void os_join(os_thread *thread);
static inline void os_sleep(int64_t nanoseconds);
static inline void os_yield(void);
/* Where there is `fork`, has each child call this. */
static inline void os_after_fork(void (*mend)(void));

/* A lock with a condition. Only its holder waits or wakes, and a wait may end for no reason. */
static inline void os_lock(os_signal *signal);
static inline void os_unlock(os_signal *signal);
static inline void os_wait(os_signal *signal);
static inline void os_wake_all(os_signal *signal);
