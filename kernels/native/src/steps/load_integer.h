/* A tensor's one element, into the register `target`. */
#include "../convert.h"

STEP(load_integer, int64_t target, typed_input input);

static pte_status run_load_integer(pte_run *run, const load_integer_step *s) {
    run->registers[s->target] = integer_at(s->input, 0);
    return PTE_OK;
}

DEFINE_STEP(load_integer);
