/* Picking elements by indices that arrive as data: embedding, index_select, gather and indexing. With `scatter`,
 * the reverse.
 *
 * The walk is over the picked elements. Its tensors are `picked`, `source`, then the indices. Index i must be below
 * limits[i], counts from the end if it is negative and `wraps`, and moves through the source by limit_strides[i]. */
#include "../convert.h"
#include "../walk.h"

enum { PICKS_PER_POLL = 1 << 16 };

static pte_status visit_picks(pte_run *run, const gather_step *s, const walk *w, int copies) {
    int row_has_one_pick = 1;
    for (int i = 0; i < s->indices; i++) row_has_one_pick &= inner_stride(w, i + 2) == 0;
    int64_t count = row_has_one_pick ? w->sizes[w->rank - 1] : 1;
    cursor at = cursor_at(w, 0);
    for (int64_t done = 0, polled = 0; done < w->elements; done += count, advance(w, &at, count)) {
        /* Indices that broadcast can name far more elements than any tensor has. */
        if (done - polled > PICKS_PER_POLL) {
            if (pte_poll(run)) return PTE_STOPPED;
            polled = done;
        }
        int64_t offset = at.offsets[1];
        for (int i = 0; i < s->indices; i++) {
            int64_t given = integer_at(s->index_data[i], s->index_types[i], at.offsets[i + 2]);
            int64_t index = given < 0 && s->wraps ? given + s->limits[i] : given;
            if (index < 0 || index >= s->limits[i]) {
                run->bad_index = given, run->index_limit = s->limits[i];
                return PTE_INDEX_OUT_OF_RANGE;
            }
            offset += index * s->limit_strides[i];
        }
        if (!copies) continue;
        char *picked = (char *)pointer(s->picked) + at.offsets[0] * s->itemsize;
        char *source = (char *)pointer(s->source) + offset * s->itemsize;
        if (s->scatter) copy_run(source, inner_stride(w, 1), picked, inner_stride(w, 0), count, s->itemsize);
        else copy_run(picked, inner_stride(w, 0), source, inner_stride(w, 1), count, s->itemsize);
    }
    return PTE_OK;
}

static pte_status run_gather(pte_run *run, const void *fields) {
    const gather_step *s = fields;
    walk w;
    plan_walk(&w, (int)s->indices + 2, s->rank, s->sizes, s->strides);
    /* A scatter writes to state, so it writes nothing until every index has passed. */
    pte_status status = s->scatter ? visit_picks(run, s, &w, 0) : PTE_OK;
    return status == PTE_OK ? visit_picks(run, s, &w, 1) : status;
}
