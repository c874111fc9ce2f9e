/* How a step is declared. Python reads the same text from the built engine, so a declaration stands only once.
 *
 *     STEP(scale, float *out, const float *input, OPTIONAL const float *bias, int64_t count, float factor);
 *     static pte_status run_scale(pte_run *run, const scale_step *s) { ... }
 *     DEFINE_STEP(scale);
 *
 * A field is an `int64_t`, a `float`, a `double`, a `bool`, a pointer, an ENUM or a STRUCT, or an array of `int64_t`
 * or of a STRUCT. Each starts a 64-bit word, so one plan serves every little-endian processor. Only integers and
 * pointers can change between calls. Strides count elements.
 *
 * A step writes only through pointers that are not `const`, and what it writes overlaps no other field's memory. A step
 * is trusted: Python has checked everything but the indices that arrive as data. */
#pragma once

#include <stdbool.h>

#include "common.h"
#include "engine.h"

/* Before a field that Python may leave out. It is then all zeros. */
#define OPTIONAL
/* After a written field: it may be in one buffer with these, which spaces separate. */
#define MAY_ALIAS(...)

/* Up to 32 fields. Empty structs, which take no room, stand for those that are not there. */
/* clang-format off */
#define WORD(field) _Alignas(8) field;
#define WORDS_8(a, b, c, d, e, f, g, h, ...) WORD(a) WORD(b) WORD(c) WORD(d) WORD(e) WORD(f) WORD(g) WORD(h)
#define WORDS_16(a, b, c, d, e, f, g, h, ...) WORDS_8(a, b, c, d, e, f, g, h, ) WORDS_8(__VA_ARGS__)
#define WORDS_24(a, b, c, d, e, f, g, h, ...) WORDS_8(a, b, c, d, e, f, g, h, ) WORDS_16(__VA_ARGS__)
#define WORDS_32(a, b, c, d, e, f, g, h, ...) WORDS_8(a, b, c, d, e, f, g, h, ) WORDS_24(__VA_ARGS__)
#define NONE_8 struct {}, struct {}, struct {}, struct {}, struct {}, struct {}, struct {}, struct {}
#define EXPANDED(macro, ...) macro(__VA_ARGS__)
#define FIELDS(...) struct { EXPANDED(WORDS_32, __VA_ARGS__, NONE_8, NONE_8, NONE_8, NONE_8) }
/* clang-format on */

#define DECLARATION(name, text) static const char name##_declaration[] __attribute__((unused)) = text

#define STEP(name, ...)                                                                                                \
    typedef FIELDS(__VA_ARGS__) name##_step;                                                                           \
    _Static_assert(sizeof(name##_step) <= PTE_MAX_FIELD_WORDS * 8, "the step loop has no room for these fields");      \
    DECLARATION(name##_step, "step " #name ": " #__VA_ARGS__)

/* Python gives a dictionary, or an object with these attributes. */
#define STRUCT(name, ...)                                                                                              \
    typedef FIELDS(__VA_ARGS__) name;                                                                                  \
    DECLARATION(name, "struct " #name ": " #__VA_ARGS__)

/* Python gives a member's name, less the prefix that ends at its first underscore. */
#define ENUM(name, ...)                                                                                                \
    typedef enum { __VA_ARGS__ } name;                                                                                 \
    DECLARATION(name, "enum " #name ": " #__VA_ARGS__)

/* A number that Python must know too, such as the length of an array among the fields. */
#define LIMIT(name, number)                                                                                            \
    enum { name = number };                                                                                            \
    DECLARATION(name, "limit " #name ": " #number)

#define KERNEL_NAMED(isa, name) pte_##isa##_##name
#define KERNEL(isa, name) KERNEL_NAMED(isa, name)

#define DESCRIPTION(name, measure)                                                                                     \
    { name##_step_declaration, sizeof(name##_step) / 8, measure }

#define DEFINE_MEASURED_STEP(name, measure)                                                                            \
    PTE_INTERNAL pte_status KERNEL(ISA, name)(pte_run * run, const void *step) { return run_##name(run, step); }       \
    static const pte_step name##_description __attribute__((unused)) = DESCRIPTION(name, measure)

/* After `run_NAME`. */
#define DEFINE_STEP(name) DEFINE_MEASURED_STEP(name, NULL)

/* `lay_out(step, scratch)` takes each piece of memory that the step needs, and returns what the kernel wants to know of
 * them. The kernel calls it with SCRATCH. Python calls it to learn the sizes, perhaps for another processor, with every
 * integer at its bound and with pointers that say only whether they are NULL. So it must read `scratch->tiles` and not
 * LANES or PANEL, and must never take less for a larger size. */
#define DEFINE_STEP_WITH_SCRATCH(name, lay_out)                                                                        \
    static inline void measure_##name(const void *fields, pte_scratch *scratch) {                                      \
        const name##_step *step = fields;                                                                              \
        lay_out(step, scratch);                                                                                        \
    }                                                                                                                  \
    DEFINE_MEASURED_STEP(name, measure_##name)

/* `own` is the scratch that a task is given. `shared` is the step's field `void *workspace`, which Python fills in. */
#define SCRATCH(own, shared) (&(pte_scratch){TILES, {(uintptr_t)(own), 0}, {(uintptr_t)(shared), 0}})

/* On any processor, since a plan does not depend on which. */
enum { POINTER_BYTES = 8 };

/* A product of sizes that stops at PTE_HUGE, as a damaged file's bounds can be anything. */
INLINE int64_t times(int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) || product > PTE_HUGE ? PTE_HUGE : greatest(product, 0);
}

LIMIT(CACHE_LINE, 64);

/* The next piece of a region, a whole number of cache lines from its start. */
INLINE void *take(pte_region *region, int64_t count, int64_t itemsize) {
    int64_t start = (region->size + CACHE_LINE - 1) & -CACHE_LINE;
    region->size = least(start + times(count, itemsize), PTE_HUGE);
    return (void *)(region->base + (uintptr_t)start);
}

/* For a step to return. The two numbers fill in its message. */
INLINE pte_status bad_index(pte_run *run, int64_t index, int64_t limit) {
    run->bad_index = index, run->index_limit = limit;
    return PTE_INDEX_OUT_OF_RANGE;
}
