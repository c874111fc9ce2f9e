/* The process's one thread pool. Workers spin briefly between jobs, then sleep. */
#include <stdatomic.h>

#include "engine.h"
#include "platform.h"

enum {
    /* Below this, handing work over costs more than it saves. At 12,000, a keyword spotter on two threads took a
     * quarter longer, as its tensors kept moving between cores. */
    MIN_SHARED_CYCLES = 3000,
    /* A claim moves a cache line between cores, so shorter tasks are claimed several at once. */
    PIECE_CYCLES = 30000,
    /* Long enough to bridge the Python between two calls; waking a sleeper costs about 50 µs. */
    SPIN_NANOSECONDS = 300000,
    SPINS_PER_CLOCK_READ = 64,
    TICKET_BITS = 24,
    /* A job of this many cycles can be stopped part-way. */
    LONG_CYCLES = 10000000,
    /* For `turns`, in nanoseconds. */
    MILLISECOND = 1000000,
    REMEMBERED = 32 * MILLISECOND,
    SHORTEST_REST = 4 * MILLISECOND,
    LONGEST_REST = 256 * MILLISECOND,
};
#define TICKET_MASK ((UINT64_C(1) << TICKET_BITS) - 1)

/* A ticket is threads << 48 | back << 24 | front: the pieces from `front` up to `back` are unclaimed. Even threads
 * take from the front and odd ones from the back, so that each tends to meet the data that it wrote in the last
 * job. A claim keeps the job alive, so the job's fields are read only after one. */
static struct {
    _Alignas(64) _Atomic uint64_t ticket;
    pte_task task;
    const void *job;
    pte_run *run;
    int is_long;
    int64_t count, per_piece;
    _Alignas(64) _Atomic int64_t unfinished;
    _Alignas(64) atomic_int sleepers;
    atomic_flag busy;
    atomic_int is_ending;
    int workers, holders;
    os_thread threads[PTE_MAX_THREADS];
    os_signal wake;
} pool = {.busy = ATOMIC_FLAG_INIT, .wake = OS_SIGNAL};

/* The run whose long job this thread is working on, or NULL. Only the thread that called it may poll. */
typedef struct {
    pte_run *run;
    int is_caller;
} watched;
static _Thread_local watched current;

#ifndef PTE_LIBRARY
int pte_is_stopped(void) {
    if (!current.run) return 0;
    return current.is_caller ? pte_poll(current.run)
                             : atomic_load_explicit(&current.run->stopped, memory_order_relaxed);
}
#endif

static void run_tasks(pte_task task, const void *job, int64_t first, int64_t end, void *scratch, int is_long) {
    for (int64_t index = first; index < end && !(is_long && pte_is_stopped()); index++) task(job, index, scratch);
}

static inline void relax(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* A worker that loses its processor in the middle of a piece holds up the whole job, for far longer than it could have
 * saved. So one that has lately `lost` much of its time `awake` rests, for longer each time, and the others go on. */
typedef struct {
    int64_t counted_at, processor_time, awake, lost, rest;
} turns;

static void start_counting(turns *t) { t->counted_at = os_nanoseconds(), t->processor_time = os_thread_nanoseconds(); }

static void count_turn(turns *t) {
    const turns before = *t;
    start_counting(t);
    t->awake += t->counted_at - before.counted_at;
    t->lost += t->counted_at - before.counted_at - (t->processor_time - before.processor_time);
}

static void rest_if_crowded(turns *t) {
    if (os_nanoseconds() - t->counted_at < MILLISECOND) return;
    count_turn(t);
    if (t->lost > MILLISECOND && 3 * t->lost > t->awake) {
        const int64_t end = t->counted_at + t->rest;
        while (os_nanoseconds() < end && !atomic_load(&pool.is_ending)) os_sleep(SHORTEST_REST);
        *t = (turns){.rest = t->rest < LONGEST_REST ? 4 * t->rest : LONGEST_REST};
        start_counting(t);
    } else if (t->awake > REMEMBERED) {
        t->awake /= 2, t->lost /= 2, t->rest = SHORTEST_REST;
    }
}

static int has_piece(uint64_t ticket, int thread) {
    return (ticket & TICKET_MASK) < (ticket >> TICKET_BITS & TICKET_MASK) && thread < (int)(ticket >> 2 * TICKET_BITS);
}

static void run_pieces(int thread) {
    int64_t finished = 0;
    uint64_t ticket = atomic_load(&pool.ticket);
    while (has_piece(ticket, thread)) {
        uint64_t claimed = thread % 2 ? ticket - (UINT64_C(1) << TICKET_BITS) : ticket + 1;
        if (!atomic_compare_exchange_weak(&pool.ticket, &ticket, claimed)) continue;
        int64_t first = (int64_t)((thread % 2 ? claimed >> TICKET_BITS : ticket) & TICKET_MASK) * pool.per_piece;
        void *scratch = pool.run->scratch + thread * pool.run->scratch_stride;
        if (thread) current.run = pool.is_long ? pool.run : NULL;
        int64_t end = first + pool.per_piece < pool.count ? first + pool.per_piece : pool.count;
        run_tasks(pool.task, pool.job, first, end, scratch, pool.is_long);
        finished++;
        ticket = claimed;
    }
    if (finished) atomic_fetch_sub(&pool.unfinished, finished);
}

static void wait_for_piece(int thread, turns *t) {
    for (int64_t deadline = os_nanoseconds() + SPIN_NANOSECONDS; os_nanoseconds() < deadline;)
        for (int spin = 0; spin < SPINS_PER_CLOCK_READ; spin++) {
            if (has_piece(atomic_load(&pool.ticket), thread)) return;
            relax();
        }
    count_turn(t);
    os_lock(&pool.wake);
    atomic_fetch_add(&pool.sleepers, 1);
    /* Any wake-up ends the sleep, even if the job is over by then: more are likely to follow. */
    if (!has_piece(atomic_load(&pool.ticket), thread) && !atomic_load(&pool.is_ending)) os_wait(&pool.wake);
    atomic_fetch_sub(&pool.sleepers, 1);
    os_unlock(&pool.wake);
    start_counting(t);
}

static void work(int thread) {
    turns t = {.rest = SHORTEST_REST};
    start_counting(&t);
    while (!atomic_load(&pool.is_ending)) {
        wait_for_piece(thread, &t);
        run_pieces(thread);
        rest_if_crowded(&t);
    }
}

/* A child has none of the workers, and may have inherited the locks in any state. */
static void forget_workers(void) {
    pool.workers = 0;
    atomic_store(&pool.ticket, 0);
    atomic_store(&pool.sleepers, 0);
    atomic_flag_clear(&pool.busy);
    pool.wake = (os_signal)OS_SIGNAL;
}

__attribute__((constructor)) static void watch_forks(void) { os_after_fork(forget_workers); }

/* If the system refuses a thread, the others do its share. */
static void start_workers(int count) {
    while (pool.workers < count && os_start_thread(&pool.threads[pool.workers], work, pool.workers + 1)) pool.workers++;
}

void pte_hold_pool(void) { pool.holders++; }

void pte_release_pool(void) {
    if (--pool.holders > 0 || pool.workers == 0) return;
    os_lock(&pool.wake);
    atomic_store(&pool.is_ending, 1);
    os_wake_all(&pool.wake);
    os_unlock(&pool.wake);
    while (pool.workers > 0) os_join(&pool.threads[--pool.workers]);
    atomic_store(&pool.is_ending, 0);
}

static void share(pte_run *run, pte_task task, const void *job, int64_t count, double cost, int threads) {
    if (pool.workers < threads - 1) start_workers(threads - 1);

    double worthwhile = cost / PIECE_CYCLES;
    double most = worthwhile < threads ? threads : worthwhile < TICKET_MASK ? worthwhile : TICKET_MASK;
    pool.per_piece = (double)count > most ? (count + (int64_t)most - 1) / (int64_t)most : 1;
    int64_t pieces = (count + pool.per_piece - 1) / pool.per_piece;
    pool.task = task, pool.job = job, pool.run = run, pool.count = count, pool.is_long = cost >= LONG_CYCLES;
    atomic_store(&pool.unfinished, pieces);
    atomic_store(&pool.ticket, (uint64_t)threads << 2 * TICKET_BITS | (uint64_t)pieces << TICKET_BITS);
    if (atomic_load(&pool.sleepers)) {
        os_lock(&pool.wake);
        os_wake_all(&pool.wake);
        os_unlock(&pool.wake);
    }
    run_pieces(0);
    /* A worker that lost its processor may need this one. */
    for (unsigned spins = 1; atomic_load(&pool.unfinished); spins++)
        if (spins % 4096) relax();
        else os_yield(), pte_is_stopped();
}

void pte_parallel(pte_run *run, pte_task task, const void *job, int64_t count, double cost) {
    int threads = run->threads < PTE_MAX_THREADS ? run->threads : PTE_MAX_THREADS;
    /* A signal handler that a poll runs may call another model. */
    watched outer = current;
    current = (watched){cost >= LONG_CYCLES ? run : NULL, 1};
    /* While another method has the pool, this one works alone. */
    if (threads < 2 || count < 2 || cost < MIN_SHARED_CYCLES || atomic_flag_test_and_set(&pool.busy)) {
        run_tasks(task, job, 0, count, run->scratch, cost >= LONG_CYCLES);
    } else {
        share(run, task, job, count, cost, threads);
        atomic_flag_clear(&pool.busy);
    }
    current = outer;
}
