/* Picking elements by indices that arrive as data: embedding, index_select, gather and indexing. With `scatter`,
 * the reverse. */
#include "../convert.h"
#include "../walk.h"

LIMIT(MAX_INDICES, 4);
_Static_assert(MAX_INDICES + 2 <= MAX_WALKED, "the walk has the input and the output too");

/* Each index must be below `limit`, and moves by `step` through the tensor that it indexes. */
STRUCT(index_tensor, typed_input elements, int64_t limit, int64_t step, int64_t strides[MAX_RANK]);

/* The walk is over the picked elements. The indices are into the input, or with `scatter` into the output. A negative
 * one counts from the end if it `wraps`. `itemsize` is the input's. */
STEP(gather, void *out, const void *input, int64_t itemsize, OPTIONAL conversion conversion, bool scatter, bool wraps,
     int64_t rank, int64_t sizes[MAX_RANK], int64_t out_strides[MAX_RANK], int64_t in_strides[MAX_RANK],
     int64_t index_count, index_tensor indices[MAX_INDICES]);

enum { PICKS_PER_POLL = 1 << 16 };

static pte_status visit_picks(pte_run *run, const gather_step *s, const walk *w, int copies) {
    const mover mover = mover_of(run, s->conversion, s->itemsize);
    int row_has_one_pick = 1;
    for (int i = 0; i < s->index_count; i++) row_has_one_pick &= inner_stride(w, i + 2) == 0;
    int64_t count = row_has_one_pick ? w->sizes[w->rank - 1] : 1;
    cursor at = cursor_at(w, 0);
    for (int64_t done = 0, polled = 0; done < w->elements; done += count, advance(w, &at, count)) {
        /* Indices that broadcast can name far more elements than any tensor has. */
        if (done - polled > PICKS_PER_POLL) {
            if (pte_poll(run)) return PTE_STOPPED;
            polled = done;
        }
        int64_t offset = 0;
        for (int i = 0; i < s->index_count; i++) {
            int64_t given = integer_at(s->indices[i].elements, at.offsets[i + 2]);
            int64_t index = given < 0 && s->wraps ? given + s->indices[i].limit : given;
            if (index < 0 || index >= s->indices[i].limit) {
                run->bad_index = given, run->index_limit = s->indices[i].limit;
                return PTE_INDEX_OUT_OF_RANGE;
            }
            offset += index * s->indices[i].step;
        }
        if (!copies) continue;
        move_run(&mover, s->out, at.offsets[0] + (s->scatter ? offset : 0), inner_stride(w, 0), s->input,
                 at.offsets[1] + (s->scatter ? 0 : offset), inner_stride(w, 1), count);
    }
    return PTE_OK;
}

static pte_status run_gather(pte_run *run, const gather_step *s) {
    walk w;
    const int64_t *strides[MAX_INDICES + 2] = {s->out_strides, s->in_strides};
    for (int i = 0; i < MAX_INDICES; i++) strides[i + 2] = s->indices[i].strides;
    plan_walk(&w, (int)s->index_count + 2, s->rank, s->sizes, strides);
    /* A scatter writes to state, so it writes nothing until every index has passed. */
    pte_status status = s->scatter ? visit_picks(run, s, &w, 0) : PTE_OK;
    return status == PTE_OK ? visit_picks(run, s, &w, 1) : status;
}

DEFINE_STEP(gather);
