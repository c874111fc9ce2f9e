/* softmax(scale * query x keys + mask) x values, a few rows at a time, so that the scores never leave the cache. */
#include "../blocking.h"
#include "../tile.h"

/* Strides run over batch, head and row; those of the keys end with their depth's. Query head h uses key head
 * h / (heads / key_heads). If `causal`, row r sees the keys up to first_row + r. If `safe`, a row whose scores are
 * all -inf gives zeros. */
STEP(attention, float *out, const float *query, const float *keys, const float *values, OPTIONAL const float *mask,
     int64_t batch, int64_t heads, int64_t key_heads, int64_t rows, int64_t length, int64_t depth, int64_t value_depth,
     float scale, bool safe, bool causal, int64_t first_row, int64_t out_strides[3], int64_t query_strides[3],
     int64_t key_strides[4], int64_t value_strides[3], int64_t mask_strides[3]);

enum {
    SCORE_ROWS = 24,
    /* With fewer rows than this for each key head, packing the keys costs more than it saves. */
    MIN_PACKED_ROWS = 6,
};

typedef struct {
    const attention_step *step;
    int64_t group, parts;
} attention_job;

/* The keys and the values in panels, and SCORE_ROWS rows of scores. */
typedef struct {
    float *scores, *keys, *values;
    int64_t score_stride;
} attention_scratch;

INLINE attention_scratch lay_out_attention(const attention_step *s, pte_scratch *scratch) {
    const int64_t length = round_up(s->length, scratch->tiles.panel);
    attention_scratch pieces = {.score_stride = length + scratch->tiles.lanes};
    pieces.scores = take(&scratch->own, pieces.score_stride, SCORE_ROWS * sizeof(float));
    pieces.keys = take(&scratch->own, times(length, s->depth), sizeof(float));
    pieces.values =
        take(&scratch->own, times(round_up(s->value_depth, scratch->tiles.panel), s->length), sizeof(float));
    return pieces;
}

/* One query: row `index / group` of one of the heads that share a key head. */
typedef struct {
    const float *query, *mask;
    float *out;
    int64_t length;
} query_row;

INLINE int64_t offset_of(const int64_t *strides, int64_t batch, int64_t head, int64_t row) {
    return batch * strides[0] + head * strides[1] + row * strides[2];
}

INLINE query_row query_at(const attention_job *job, int64_t batch, int64_t key_head, int64_t index) {
    const attention_step *s = job->step;
    int64_t head = key_head * job->group + index % job->group, row = index / job->group;
    return (query_row){
        s->query + offset_of(s->query_strides, batch, head, row),
        s->mask ? s->mask + offset_of(s->mask_strides, batch, head, row) : NULL,
        s->out + offset_of(s->out_strides, batch, head, row),
        s->causal ? least(s->first_row + row + 1, s->length) : s->length,
    };
}

/* Turns raw products into weights, and returns the factor that makes them sum to 1. */
static float weigh(const attention_step *s, const query_row *row, float *scores) {
    float scale = s->scale;
    int64_t length = row->length;
    /* Such a scale keeps the order of the scores and cannot make one overflow, so the exponential can apply it. */
    int scales_later = !row->mask && scale > 0 && scale <= 1;
    if (row->mask)
        for (int64_t i = 0; i < length; i += LANES)
            store(scores + i, multiply_add(load(scores + i), splat(scale), load_up_to(row->mask + i, length - i)));
    else if (!scales_later) scale_row(scores, scores, length, scale);
    float peak = row_peak(scores, length);
    int is_hidden = peak == -INFINITY && (s->safe || length == 0);
    float sum = exponentiate(scores, scores, length, is_hidden ? 0 : peak, scales_later ? scale : 1);
    return is_hidden && sum == 0 ? 0 : 1 / sum;
}

INLINE float dot(const float *a, const float *b, int64_t count) {
    vfloat sums[2] = {0};
    int64_t i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) {
        sums[0] = multiply_add(load(a + i), load(b + i), sums[0]);
        sums[1] = multiply_add(load(a + i + LANES), load(b + i + LANES), sums[1]);
    }
    for (; i < count; i += LANES)
        sums[0] = multiply_add(load_up_to(a + i, count - i), load_up_to(b + i, count - i), sums[0]);
    return lane_sum(sums[0] + sums[1]);
}

INLINE void fetch_row(const float *row, int64_t count) {
    for (int64_t i = 0; i < count; i += CACHE_LINE / 4) __builtin_prefetch(row + i, 0, 2);
}

enum { VALUE_VECTORS = 8 };

INLINE void mix_values(float *out, const float *weights, int64_t length, const float *values, int64_t stride,
                       int64_t columns, float factor) {
    vfloat sums[VALUE_VECTORS] = {0};
    for (int64_t key = 0; key < length; key++, values += stride) {
        UNROLL
        for (int v = 0; v < VALUE_VECTORS; v++)
            if (v * LANES < columns)
                sums[v] =
                    multiply_add(splat(weights[key]), load_up_to(values + v * LANES, columns - v * LANES), sums[v]);
    }
    UNROLL
    for (int v = 0; v < VALUE_VECTORS; v++)
        if (v * LANES < columns) store_up_to(out + v * LANES, sums[v] * factor, columns - v * LANES);
}

/* One row, reading the keys and values where they are. */
static void attend_in_place(const attention_step *s, query_row row, const float *keys, const float *values,
                            float *scores, int is_cold) {
    /* A cache's rows are too far apart for the processor to fetch ahead by itself. */
    enum { KEYS_AHEAD = 12, WIDTH = VALUE_VECTORS * LANES };
    for (int64_t key = 0; key < row.length; key++) {
        if (is_cold) {
            fetch_row(keys + (key + KEYS_AHEAD) * s->key_strides[2], s->depth);
            fetch_row(values + key * s->value_strides[2], s->value_depth);
        }
        scores[key] = dot(row.query, keys + key * s->key_strides[2], s->depth);
    }
    float factor = weigh(s, &row, scores);
    int64_t column = 0, stride = s->value_strides[2];
    for (; column + WIDTH <= s->value_depth; column += WIDTH)
        mix_values(row.out + column, scores, row.length, values + column, stride, WIDTH, factor);
    if (column < s->value_depth)
        mix_values(row.out + column, scores, row.length, values + column, stride, s->value_depth - column, factor);
}

static void attend_packed(const attention_step *s, const query_row *rows, int64_t count,
                          const attention_scratch *pieces) {
    const float *keys = pieces->keys, *values = pieces->values;
    float *scores = pieces->scores;
    int64_t stride = pieces->score_stride, length = rows[count - 1].length;
    const void *left[SCORE_ROWS];
    float factors[SCORE_ROWS], results[SCORE_ROWS * PANEL];
    for (int64_t r = 0; r < count; r++) left[r] = rows[r].query;
    for (int64_t key = 0; key < length; key += PANEL) {
        int64_t columns = round_up(length - key, LANES);
        multiply_panel(float_tiles, plain_tile(left, s->depth, keys + key * s->depth, scores + key, stride, columns),
                       count, 0);
    }
    for (int64_t r = 0; r < count; r++) {
        float *weights = scores + r * stride;
        factors[r] = weigh(s, &rows[r], weights);
        for (int64_t key = rows[r].length; key < length; key++) weights[key] = 0;
        left[r] = weights;
    }
    for (int64_t column = 0; column < s->value_depth; column += PANEL) {
        int64_t columns = least(s->value_depth - column, PANEL);
        multiply_panel(float_tiles, plain_tile(left, length, values + column * s->length, results, PANEL, columns),
                       count, 0);
        for (int64_t r = 0; r < count; r++) scale_row(rows[r].out + column, results + r * PANEL, columns, factors[r]);
    }
}

static void attend(const void *work, int64_t task, void *scratch) {
    const attention_job *job = work;
    const attention_step *s = job->step;
    int64_t part = task % job->parts, key_head = task / job->parts % s->key_heads,
            batch = task / job->parts / s->key_heads;
    int64_t queries = s->rows * job->group;
    const float *keys = s->keys + offset_of(s->key_strides, batch, key_head, 0);
    const float *values = s->values + offset_of(s->value_strides, batch, key_head, 0);
    const attention_scratch pieces = lay_out_attention(s, SCRATCH(scratch, NULL));
    if (queries < MIN_PACKED_ROWS && s->key_strides[3] == 1) {
        for (int64_t index = part; index < queries; index += job->parts)
            attend_in_place(s, query_at(job, batch, key_head, index), keys, values, pieces.scores, index == part);
        return;
    }

    for (int64_t key = 0; key < s->length; key += PANEL)
        pack_panel(pieces.keys + key * s->depth, keys + key * s->key_strides[2], s->depth, s->length - key,
                   s->key_strides[3], s->key_strides[2]);
    for (int64_t column = 0; column < s->value_depth; column += PANEL)
        pack_panel(pieces.values + column * s->length, values + column, s->length, s->value_depth - column,
                   s->value_strides[2], 1);
    /* Parts take turns at the rows, which evens out a causal mask. */
    for (int64_t first = part * SCORE_ROWS; first < queries && !pte_is_stopped(); first += job->parts * SCORE_ROWS) {
        query_row rows[SCORE_ROWS];
        int64_t count = least(queries - first, SCORE_ROWS);
        for (int64_t r = 0; r < count; r++) rows[r] = query_at(job, batch, key_head, first + r);
        attend_packed(s, rows, count, &pieces);
    }
}

static pte_status run_attention(pte_run *run, const attention_step *s) {
    int64_t matrices = s->batch * s->key_heads;
    if (matrices == 0 || s->rows == 0) return PTE_OK;
    attention_job job = {s, s->heads / s->key_heads, 1};
    int64_t queries = s->rows * job.group,
            most_parts = queries < MIN_PACKED_ROWS ? queries : divide_up(queries, SCORE_ROWS);
    /* Each part packs the keys again, so heads are split only as far as it takes to keep all threads busy. */
    while (matrices * job.parts % run->threads && matrices * job.parts < 4 * run->threads && job.parts < most_parts)
        job.parts++;
    double cost = product_cost(matrices * greatest(queries, LANES) * s->length, s->depth + s->value_depth + 32);
    pte_parallel(run, attend, &job, matrices * job.parts, cost);
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(attention, lay_out_attention);
