/* A model as constant data, and the functions that run it. They are all that a library's own code asks of its engine.
 *
 * The includer defines PTE_EXPORTED(name), which gives each function a name that no other model's engine has. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A library's header has the same numbers, under its own name. */
typedef enum {
    PTE_DONE,
    PTE_SHORT_ARENA,
    PTE_BAD_ARGUMENT,
    PTE_BAD_SIZE,
    PTE_BAD_INDEX,
    PTE_BAD_VALUE,
    PTE_BAD_ARITHMETIC,
    PTE_BAD_PROCESSOR,
} pte_outcome;

enum { PTE_ARENA_ALIGNMENT = 64 };

/* A register's value plus a constant. Register 0 holds zero. */
typedef struct {
    int32_t at;
    int64_t plus;
} pte_operand;

/* A caller's size for an input's axis goes into the register `symbol`. With none, it must be the bound. */
typedef struct {
    int64_t bound;
    pte_operand size;
    int32_t symbol;
} pte_axis;

/* What a parameter of a method's function stands for. An input with no place is read where the caller has it, and
 * one that the method changes is written back. */
typedef enum { PTE_INPUT, PTE_UNPLACED_INPUT, PTE_WRITTEN_BACK, PTE_OUTPUT, PTE_INTEGER } pte_role;

/* `value` is a tensor's address, or the integer. A static tensor has no `axes`, and a dynamic one's `bytes` are those
 * of one element. `argument` is its number among those of a call. */
typedef struct {
    pte_role role;
    int32_t argument, rank;
    pte_operand value;
    size_t bytes;
    const pte_axis *axes;
} pte_parameter;

/* What a register holds from the start: `number` itself, the address that far into the arena, or that of a weight. */
typedef struct {
    int32_t at;
    enum { PTE_NUMBER, PTE_IN_ARENA, PTE_WEIGHT } kind;
    int64_t number;
} pte_preset;

/* `registers` and `scratch` are offsets into the arena. */
typedef struct {
    const int64_t *code;
    int32_t code_length, preset_count, parameter_count;
    const pte_preset *presets;
    const pte_parameter *parameters;
    size_t registers, scratch, scratch_stride;
} pte_method;

/* State that does not start as zeros. */
typedef struct {
    size_t offset, bytes;
    int32_t weight;
} pte_first_value;

/* The arena's first `lasting_bytes` are the registers and the state, and the rest is each call's own. */
typedef struct {
    size_t arena_bytes, lasting_bytes;
    int32_t method_count, first_value_count;
    const unsigned char *const *weights;
    const pte_method *methods;
    const pte_first_value *first_values;
} pte_model;

/* One for each tensor or integer of a method's function. */
typedef struct {
    const void *elements;
    const int64_t *sizes;
} pte_argument;

/* Sets `*start` to the aligned start of the arena, or to NULL if it fails. */
pte_outcome PTE_EXPORTED(open)(const pte_model *model, void *arena, size_t bytes, unsigned char **start);
pte_outcome PTE_EXPORTED(reset)(const pte_model *model, unsigned char *start);
/* A failed call writes no output. */
pte_outcome PTE_EXPORTED(call)(const pte_model *model, unsigned char *start, int method, const pte_argument *arguments);
/* Only with threads. */
void PTE_EXPORTED(end_threads)(void);
