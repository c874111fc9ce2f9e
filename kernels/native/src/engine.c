/* The step loop, and the steps that compute on registers. */
#include "engine.h"

#include <time.h>

#include "steps.h"

#define NAME(name) " " #name
#define WORDS(...) #__VA_ARGS__
#define DESCRIBE_STEP(name, ...) "step " #name ": " WORDS(__VA_ARGS__),
#define DESCRIBE_LIMIT(name, number) "limit " #name ": " #number,
/* clang-format off */
const char *const pte_declarations[] = {
    LIMITS(DESCRIBE_LIMIT)
    STEPS(DESCRIBE_STEP)
    "enum scalar:" SCALAR_FUNCTIONS(NAME),
    "enum type:" TYPES(NAME),
    "enum format:" FORMATS(NAME),
    "enum reduction:" REDUCTIONS(NAME),
    "enum function:" FUNCTIONS(NAME),
    NULL,
};
/* clang-format on */

extern const pte_isa pte_isa_generic, pte_isa_avx2, pte_isa_avx512, pte_isa_avx512vnni, pte_isa_neon, pte_isa_neondot;
const pte_isa *const pte_isas[] = {
    &pte_isa_generic,
#if defined(__x86_64__)
    &pte_isa_avx2,
    &pte_isa_avx512,
    &pte_isa_avx512vnni,
#elif defined(__aarch64__)
    &pte_isa_neon,
    &pte_isa_neondot,
#endif
    NULL,
};

#define STEP_MEMBER(name, ...) name##_step name;
typedef union {
    STEPS(STEP_MEMBER)
} any_step;

typedef union {
    any_step as;
    int64_t fields[sizeof(any_step) / sizeof(int64_t)];
} step_fields;

static pte_status run_scalar(int64_t *registers, const scalar_step *step) {
    int64_t a = step->a, b = step->b, *result = &registers[step->target];
    switch (step->function) {
    case SCALAR_add: return __builtin_add_overflow(a, b, result) ? PTE_BAD_ARITHMETIC : PTE_OK;
    case SCALAR_multiply: return __builtin_mul_overflow(a, b, result) ? PTE_BAD_ARITHMETIC : PTE_OK;
    case SCALAR_floor_divide:
        if (b == 0 || (b == -1 && a == INT64_MIN)) return PTE_BAD_ARITHMETIC;
        *result = a / b - (a % b != 0 && (a < 0) != (b < 0));
        break;
    case SCALAR_minimum: *result = a < b ? a : b; break;
    case SCALAR_maximum: *result = a > b ? a : b; break;
    case SCALAR_equal: *result = a == b; break;
    case SCALAR_less: *result = a < b; break;
    case SCALAR_compatible: *result = a == b || a == 1 || b == 1; break;
    case SCALAR_broadcast: *result = a == 1 ? b : a; break;
    }
    return PTE_OK;
}

/* It is read at every step, so a few milliseconds of error are a fair price for a fifth of the cost. */
static int64_t rough_nanoseconds(void) {
    struct timespec now;
#ifdef CLOCK_MONOTONIC_COARSE
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
    clock_gettime(CLOCK_MONOTONIC, &now);
#endif
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int pte_poll(pte_run *run) {
    if (atomic_load_explicit(&run->stopped, memory_order_relaxed)) return 1;
    if (rough_nanoseconds() - run->asked_at < __atomic_load_n(run->patience, __ATOMIC_RELAXED)) return 0;
    int stops = run->should_stop(run->context);
    atomic_store_explicit(&run->stopped, stops, memory_order_relaxed);
    run->asked_at = rough_nanoseconds();
    return stops;
}

pte_status pte_run_steps(const pte_isa *isa, const int64_t *code, int64_t length, pte_run *run) {
    const int64_t *end = code + length;
    step_fields step;
    atomic_store_explicit(&run->stopped, 0, memory_order_relaxed);
    run->asked_at = rough_nanoseconds();
    for (int64_t index = 0; code < end; index++) {
        int64_t opcode = code[0], count = code[1];
        code += 2;
        pte_status status = PTE_OK;
        for (int64_t field = 0; field < count; field++, code += 2)
            if (__builtin_add_overflow(run->registers[code[0]], code[1], &step.fields[field]))
                status = PTE_BAD_ARITHMETIC;
        if (status == PTE_OK) {
            if (opcode == STEP_scalar) status = run_scalar(run->registers, &step.as.scalar);
            else if (opcode == STEP_check) status = step.as.check.condition ? PTE_OK : PTE_CHECK_FAILED;
            else if ((status = isa->kernels[opcode](run, &step)) == PTE_OK && pte_poll(run)) status = PTE_STOPPED;
        }
        if (status != PTE_OK) {
            run->failed_step = index;
            return status;
        }
    }
    return PTE_OK;
}
