/* Evenly spaced integers, in any type. */
#include "../convert.h"

STEP(arange, typed_output out, int64_t count, int64_t start, int64_t step);

static pte_status run_arange(pte_run *run, const arange_step *s) {
    (void)run;
    for (int64_t i = 0; i < s->count; i++) {
        int64_t number = s->start + i * s->step;
        write_integers(output_at(s->out, i), s->out.type, &number, 1);
    }
    return PTE_OK;
}

DEFINE_STEP(arange);
