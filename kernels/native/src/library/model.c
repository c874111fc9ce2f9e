/* Running a model in its arena, with no Python: what pte/runtime does for an instance of a plan. */
#include "model.h"

#include <string.h>

#include "../engine.h"

/* Its file comes after this one, which so runs on any processor and can ask what this one has. */
static const pte_isa pte_only_isa;

static int64_t *registers_of(const pte_method *method, unsigned char *start) {
    return (int64_t *)(void *)(start + method->registers);
}

static int64_t value_of(pte_operand operand, const int64_t *registers) { return registers[operand.at] + operand.plus; }

static int64_t address_of(const void *pointer) { return (int64_t)(uintptr_t)pointer; }

pte_outcome PTE_EXPORTED(reset)(const pte_model *model, unsigned char *start) {
    if (!start) return PTE_BAD_ARGUMENT;
    memset(start, 0, model->lasting_bytes);
    for (int i = 0; i < model->first_value_count; i++) {
        const pte_first_value *first = &model->first_values[i];
        memcpy(start + first->offset, model->weights[first->weight], first->bytes);
    }
    for (int i = 0; i < model->method_count; i++) {
        const pte_method *method = &model->methods[i];
        for (int p = 0; p < method->preset_count; p++) {
            const pte_preset *preset = &method->presets[p];
            int64_t value = preset->number;
            if (preset->kind == PTE_IN_ARENA) value += address_of(start);
            if (preset->kind == PTE_WEIGHT) value = address_of(model->weights[value]);
            registers_of(method, start)[preset->at] = value;
        }
    }
    return PTE_DONE;
}

pte_outcome PTE_EXPORTED(open)(const pte_model *model, void *arena, size_t bytes, unsigned char **start) {
    *start = NULL;
    if (!arena) return PTE_BAD_ARGUMENT;
    if (bytes < model->arena_bytes) return PTE_SHORT_ARENA;
    if (!pte_only_isa.is_supported()) return PTE_BAD_PROCESSOR;
    *start = (unsigned char *)arena + -(uintptr_t)arena % PTE_ARENA_ALIGNMENT;
    return PTE_EXPORTED(reset)(model, *start);
}

static bool is_input(const pte_parameter *parameter) {
    return parameter->role == PTE_INPUT || parameter->role == PTE_UNPLACED_INPUT;
}

/* With the sizes that the registers have now. False if one is past its bound. */
static bool count_bytes(const pte_parameter *tensor, const int64_t *registers, size_t *bytes) {
    *bytes = tensor->bytes;
    for (int axis = 0; axis < tensor->rank; axis++) {
        const int64_t size = value_of(tensor->axes[axis].size, registers);
        if (size < 0 || size > tensor->axes[axis].bound) return false;
        *bytes *= (size_t)size;
    }
    return true;
}

static pte_outcome set_input(const pte_parameter *input, pte_argument given, int64_t *registers) {
    if (input->rank && !given.sizes) return PTE_BAD_ARGUMENT;
    for (int i = 0; i < input->rank; i++) {
        const pte_axis *axis = &input->axes[i];
        if (given.sizes[i] < (axis->symbol ? 0 : axis->bound) || given.sizes[i] > axis->bound) return PTE_BAD_SIZE;
        if (axis->symbol) registers[axis->symbol] = given.sizes[i];
    }
    size_t bytes;
    count_bytes(input, registers, &bytes);
    if (bytes && !given.elements) return PTE_BAD_ARGUMENT;
    /* An empty one still needs an address, to which steps may add. */
    if (input->role == PTE_UNPLACED_INPUT) registers[input->value.at] = address_of(bytes ? given.elements : registers);
    else if (bytes) memcpy((void *)(uintptr_t)value_of(input->value, registers), given.elements, bytes);
    return PTE_DONE;
}

static void give_output(const pte_parameter *output, pte_argument wanted, const int64_t *registers) {
    const int64_t value = value_of(output->value, registers);
    void *to = (void *)(uintptr_t)wanted.elements;
    size_t bytes;
    count_bytes(output, registers, &bytes);
    if (to && output->role == PTE_INTEGER) memcpy(to, &value, sizeof value);
    else if (to && bytes && address_of(to) != value) memcpy(to, (const void *)(uintptr_t)value, bytes);
    for (int axis = 0; wanted.sizes && output->role == PTE_OUTPUT && axis < output->rank; axis++)
        ((int64_t *)(uintptr_t)wanted.sizes)[axis] = value_of(output->axes[axis].size, registers);
}

static pte_outcome outcome_of(pte_status status) {
    switch (status) {
    case PTE_OK: return PTE_DONE;
    case PTE_INDEX_OUT_OF_RANGE: return PTE_BAD_INDEX;
    case PTE_OVERFLOW:
    case PTE_DIVISION_BY_ZERO: return PTE_BAD_ARITHMETIC;
    default: return PTE_BAD_VALUE;
    }
}

pte_outcome PTE_EXPORTED(call)(const pte_model *model, unsigned char *start, int number,
                               const pte_argument *arguments) {
    if (!start) return PTE_BAD_ARGUMENT;
    const pte_method *method = &model->methods[number];
    const pte_parameter *parameters = method->parameters;
    int64_t *registers = registers_of(method, start);
    pte_outcome outcome = PTE_DONE;
    for (int i = 0; i < method->parameter_count && outcome == PTE_DONE; i++)
        if (is_input(&parameters[i])) outcome = set_input(&parameters[i], arguments[parameters[i].argument], registers);
    if (outcome != PTE_DONE) return outcome;

    pte_run run = {.isa = &pte_only_isa,
                   .registers = registers,
                   .scratch = (char *)start + method->scratch,
                   .scratch_stride = (int64_t)method->scratch_stride,
                   .threads = PTE_THREADS};
    outcome = outcome_of(pte_run_steps(method->code, 0, method->code_length, &run));
    size_t bytes;
    for (int i = 0; i < method->parameter_count && outcome == PTE_DONE; i++)
        if (!count_bytes(&parameters[i], registers, &bytes)) outcome = PTE_BAD_SIZE;
    for (int i = 0; i < method->parameter_count && outcome == PTE_DONE; i++)
        if (!is_input(&parameters[i])) give_output(&parameters[i], arguments[parameters[i].argument], registers);
    return outcome;
}

#if PTE_THREADS > 1
void PTE_EXPORTED(end_threads)(void) {
    pte_hold_pool();
    pte_release_pool();
}
#endif
