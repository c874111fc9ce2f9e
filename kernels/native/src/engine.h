/* The engine's interface: the step loop, the instruction sets and the thread pool. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* Before what one of the engine's files gives to another. In a library they are all one file, and share nothing. */
#ifdef PTE_LIBRARY
#define PTE_INTERNAL static
#else
#define PTE_INTERNAL
#endif

enum { PTE_MAX_THREADS = 255, PTE_MAX_FIELD_WORDS = 160 };

typedef enum {
    PTE_OK,
    PTE_HOST_CALL,
    PTE_CHECK_FAILED,
    PTE_INDEX_OUT_OF_RANGE,
    PTE_OVERFLOW,
    PTE_DIVISION_BY_ZERO,
    PTE_STOPPED
} pte_status;

typedef struct pte_isa pte_isa;

/* One run of a list of steps. Each thread owns `scratch_stride` bytes of `scratch`. */
typedef struct {
    const pte_isa *isa;
    int64_t *registers;
    char *scratch;
    int64_t scratch_stride;
    int threads;
    /* The last product's weights, and the direction in which it read them. */
    const void *last_weights;
    int backwards;
    /* Where the code goes on after the step that ended the run, and what that step has to report. */
    int64_t position, host_call, bad_index, index_limit;
    /* The calling thread asks `should_stop(context)` whenever `*poll_interval` nanoseconds have passed since
     * `asked_at`. */
    int (*should_stop)(void *context);
    void *context;
    const int64_t *poll_interval;
    int64_t asked_at;
    atomic_int stopped;
} pte_run;

typedef pte_status pte_kernel(pte_run *run, const void *step);

/* What the layouts of weights and of scratch depend on: see vector.h and dot.h. */
typedef struct {
    int lanes, panel, dot_depth, operand_offset, rows;
} pte_tiles;

/* Copies `count` elements from one `element_type` to another, of those that a `conversion` allows. */
typedef void pte_converter(void *to, int to_type, int64_t to_stride, const void *from, int from_type,
                           int64_t from_stride, int64_t count);

/* The last two are for kernels that several sets share, to reach what each has of its own. */
struct pte_isa {
    const char *name;
    int (*is_supported)(void);
    pte_tiles tiles;
    pte_kernel *const *kernels;
    const struct pte_format *formats;
    pte_converter *convert_run;
};

/* GCC can use NEON in some functions only, but not in a build for ARMv6 or for soft floats. Clang never can. */
#if defined(__arm__) && (defined(__linux__) || defined(PTE_LIBRARY)) &&                                                \
    (defined(__ARM_NEON) || (!defined(__clang__) && __ARM_ARCH >= 7 && defined(__ARM_FP)))
#define PTE_ARMV7
#endif

/* The instruction sets of this build, best last, then NULL. */
extern const pte_isa *const pte_isas[];

/* More bytes than any machine has. Two such sizes can still be added. */
#define PTE_HUGE (INT64_C(1) << 61)

/* Memory that is handed out in order. `size` is how much has been. */
typedef struct {
    uintptr_t base;
    int64_t size;
} pte_region;

/* What a step has while it runs: each thread's `own` scratch, and a workspace that is `shared` by all. */
typedef struct {
    pte_tiles tiles;
    pte_region own, shared;
} pte_scratch;

/* `measure` takes what the step needs, and is NULL if it needs nothing. */
typedef struct {
    const char *declaration;
    int words;
    void (*measure)(const void *step, pte_scratch *scratch);
} pte_step;

/* For compiling: the steps by opcode, and the limits and types that they name. Both end with NULL.
 * A declaration is "kind name: text". */
extern const pte_step *const pte_steps[];
extern const char *const pte_declarations[];

/* For a step that takes scratch, on any processor that has `scratch->tiles`. */
void pte_measure(int opcode, const void *step, pte_scratch *scratch);

/* Runs `code` from word `start` until it comes to word `end`, a step fails, or one is a host call.
 *
 * A step is its opcode, its number of fields and its number of additions; then the fields; then a (field, register)
 * pair for each addition. So a field is a constant, to which a register may be added. */
PTE_INTERNAL pte_status pte_run_steps(const int64_t *code, int64_t start, int64_t end, pte_run *run);

typedef void (*pte_task)(const void *job, int64_t index, void *scratch);

/* Calls `task` for each index below `count`, on up to `run->threads` threads. `cost` is the job's rough number
 * of cycles on one, which decides whether others are worth asking. */
#if defined(PTE_LIBRARY) && PTE_THREADS == 1
static inline void pte_parallel(pte_run *run, pte_task task, const void *job, int64_t count, double cost) {
    (void)cost;
    for (int64_t index = 0; index < count; index++) task(job, index, run->scratch);
}
#else
PTE_INTERNAL void pte_parallel(pte_run *run, pte_task task, const void *job, int64_t count, double cost);
#endif

/* The workers end when the last holder lets go. One thread at a time calls these. */
#if !defined(PTE_LIBRARY) || PTE_THREADS > 1
PTE_INTERNAL void pte_hold_pool(void);
PTE_INTERNAL void pte_release_pool(void);
#endif

#ifdef PTE_LIBRARY
/* Nothing stops a library's run. */
static inline void pte_start_polling(pte_run *run) { (void)run; }
static inline int pte_poll(pte_run *run) { return (void)run, 0; }
static inline int pte_is_stopped(void) { return 0; }
#else
void pte_start_polling(pte_run *run);
/* On the calling thread: whether the run is to stop. */
int pte_poll(pte_run *run);
/* For a task that can be long: whether it may leave its work undone. */
int pte_is_stopped(void);
#endif
