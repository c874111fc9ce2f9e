/* The step loop, and the steps that compute on registers. */
#include "engine.h"

#include <math.h>
#include <string.h>

#include "control.h"

typedef union {
    scalar_step scalar;
    check_step check;
    jump_step jump;
    host_step host;
    int64_t fields[PTE_MAX_FIELD_WORDS];
} any_step;

typedef union {
    int64_t bits;
    double number;
} float_register;

static int64_t bits_of(double number) { return (float_register){.number = number}.bits; }

static pte_status put_whole(int64_t *result, double number) {
    if (!(number >= -0x1p63 && number < 0x1p63)) return PTE_OVERFLOW;
    *result = (int64_t)number;
    return PTE_OK;
}

static pte_status run_scalar(int64_t *registers, const scalar_step *step) {
    int64_t a = step->a, b = step->b, *result = &registers[step->target];
    double x = (float_register){a}.number, y = (float_register){b}.number;
    switch (step->function) {
    case SCALAR_add: return __builtin_add_overflow(a, b, result) ? PTE_OVERFLOW : PTE_OK;
    case SCALAR_multiply: return __builtin_mul_overflow(a, b, result) ? PTE_OVERFLOW : PTE_OK;
    case SCALAR_floor_divide:
        if (b == 0) return PTE_DIVISION_BY_ZERO;
        if (b == -1 && a == INT64_MIN) return PTE_OVERFLOW;
        *result = a / b - (a % b != 0 && (a < 0) != (b < 0));
        break;
    case SCALAR_minimum: *result = a < b ? a : b; break;
    case SCALAR_maximum: *result = a > b ? a : b; break;
    case SCALAR_equal: *result = a == b; break;
    case SCALAR_less: *result = a < b; break;
    case SCALAR_compatible: *result = a == b || a == 1 || b == 1; break;
    case SCALAR_broadcast: *result = a == 1 ? b : a; break;
    case SCALAR_to_float: *result = bits_of((double)a); break;
    case SCALAR_float_add: *result = bits_of(x + y); break;
    case SCALAR_float_subtract: *result = bits_of(x - y); break;
    case SCALAR_float_multiply: *result = bits_of(x * y); break;
    case SCALAR_float_divide:
        if (y == 0) return PTE_DIVISION_BY_ZERO;
        *result = bits_of(x / y);
        break;
    case SCALAR_truncate: return put_whole(result, x);
    case SCALAR_ceil: return put_whole(result, ceil(x));
    case SCALAR_round: return put_whole(result, rint(x));
    }
    return PTE_OK;
}

/* Reads the step at `run->position`, and moves past it. */
static pte_status read_step(const int64_t *code, pte_run *run, any_step *step) {
    const int64_t *word = code + run->position;
    int64_t fields = word[1], additions = word[2];
    run->position += 3 + fields + 2 * additions;
    memcpy(step->fields, word + 3, (size_t)fields * sizeof(int64_t));
    for (word += 3 + fields; additions > 0; additions--, word += 2)
        if (__builtin_add_overflow(step->fields[word[0]], run->registers[word[1]], &step->fields[word[0]]))
            return PTE_OVERFLOW;
    return PTE_OK;
}

static pte_status take_step(int64_t opcode, const any_step *step, pte_run *run) {
    pte_status status = PTE_OK;
    switch (opcode) {
    case STEP_scalar: return run_scalar(run->registers, &step->scalar);
    case STEP_check: return step->check.condition ? PTE_OK : PTE_CHECK_FAILED;
    case STEP_host: run->host_call = step->host.number; return PTE_HOST_CALL;
    case STEP_jump:
        if (!step->jump.unless) run->position = step->jump.target;
        break;
    default: status = run->isa->kernels[opcode](run, step);
    }
    return status == PTE_OK && pte_poll(run) ? PTE_STOPPED : status;
}

pte_status pte_run_steps(const int64_t *code, int64_t start, int64_t end, pte_run *run) {
    any_step step;
    pte_status status = PTE_OK;
    pte_start_polling(run);
    for (run->position = start; status == PTE_OK && run->position != end;) {
        int64_t opcode = code[run->position];
        if ((status = read_step(code, run, &step)) == PTE_OK) status = take_step(opcode, &step, run);
    }
    return status;
}
