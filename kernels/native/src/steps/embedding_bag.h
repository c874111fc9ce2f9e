/* The sum, the mean or the maximum of each bag of a table's rows. */
#include "../convert.h"
#include "../walk.h"

/* Fails at the first of `count` offsets that is below the one before it, or is not from 0 to `limit`. */
STEP(check_offsets, const int64_t *offsets, int64_t count, int64_t limit);

static pte_status run_check_offsets(pte_run *run, const check_offsets_step *s) {
    for (int64_t i = 0; i < s->count; i++)
        if (s->offsets[i] < (i ? s->offsets[i - 1] : 0) || s->offsets[i] > s->limit)
            return bad_index(run, s->offsets[i], s->limit);
    return PTE_OK;
}

DEFINE_STEP(check_offsets);

ENUM(bag_mode, BAG_sum, BAG_mean, BAG_max);

/* A bag has the indices from its offset to the next, or to the last of `index_count`, but for those that are `padding`.
 * An empty one gives zeros. `scales` has a factor for each index. Only the table has strides. */
STEP(embedding_bag, bag_mode mode, float *out, int64_t bags, typed_input table, int64_t rows, int64_t width,
     int64_t row_stride, int64_t column_stride, const int64_t *indices, int64_t index_count, const int64_t *offsets,
     int64_t offset_count, OPTIONAL const float *scales, int64_t padding);

static void add_to_bag(const embedding_bag_step *s, float *out, int64_t row, float scale, bool is_first) {
    enum { RUN = 256 };
    float converted[RUN];
    for (int64_t first = 0; first < s->width; first += RUN, out += RUN) {
        const int64_t count = least(s->width - first, RUN);
        const float *x = input_at(s->table, row * s->row_stride + first * s->column_stride);
        if (s->table.type != TYPE_float32 || s->column_stride != 1)
            read_floats(converted, x, s->table.type, s->column_stride, count), x = converted;
        if (is_first)
            for (int64_t i = 0; i < count; i++) out[i] = x[i] * scale;
        else if (s->mode == BAG_max)
            for (int64_t i = 0; i < count; i++) {
                const float term = x[i] * scale;
                out[i] = ((term > out[i]) | (term != term)) ? term : out[i];
            }
        else
            for (int64_t i = 0; i < count; i++) out[i] += x[i] * scale;
    }
}

static void fill_bag(const void *fields, int64_t bag, void *scratch) {
    (void)scratch;
    const embedding_bag_step *s = fields;
    const int64_t end = bag + 1 < s->offset_count ? s->offsets[bag + 1] : s->index_count;
    float *out = s->out + bag * s->width;
    int64_t taken = 0;
    for (int64_t i = s->offsets[bag]; i < end; i++) {
        if (i % 1024 == 1023 && pte_is_stopped()) return;
        if (s->indices[i] != s->padding) add_to_bag(s, out, s->indices[i], s->scales ? s->scales[i] : 1, taken++ == 0);
    }
    if (taken == 0) memset(out, 0, (size_t)s->width * sizeof *out);
    else if (s->mode == BAG_mean)
        for (int64_t i = 0; i < s->width; i++) out[i] /= (float)taken;
}

static pte_status run_embedding_bag(pte_run *run, const embedding_bag_step *s) {
    for (int64_t i = 0; i < s->index_count; i++)
        if (s->indices[i] < 0 || s->indices[i] >= s->rows) return bad_index(run, s->indices[i], s->rows);
    pte_parallel(run, fill_bag, s, s->bags, (double)(s->index_count + s->bags) * ((double)s->width / 2 + 20));
    return PTE_OK;
}

DEFINE_STEP(embedding_bag);
