/* softmax(scale * query x keys + mask) x values, a few rows at a time, so that the scores never leave the cache. */
#include "../blocking.h"
#include "../bytes.h"
#include "../convert.h"
#include "../tile.h"

/* Keys or values: float32, float16, bfloat16 or int8. A row of int8 stands for (element - zero point) * scale, with
 * its own of each. Strides run over batch, head, row and column. The values' rows are dense. */
STRUCT(attended, typed_input elements, int64_t strides[4], OPTIONAL const float *scales,
       OPTIONAL int64_t scale_strides[3], OPTIONAL const int8_t *zero_points, OPTIONAL int64_t zero_point_strides[3]);

/* Strides run over batch, head and row. Query head h uses key head h / (heads / key_heads). If `causal`, row r sees the
 * keys up to first_row + r. If `safe`, a row whose scores are all -inf gives zeros. */
STEP(attention, float *out, const float *query, attended keys, attended values, OPTIONAL const float *mask,
     int64_t batch, int64_t heads, int64_t key_heads, int64_t rows, int64_t length, int64_t depth, int64_t value_depth,
     float scale, bool safe, bool causal, int64_t first_row, int64_t out_strides[3], int64_t query_strides[3],
     int64_t mask_strides[3]);

enum {
    SCORE_ROWS = 24,
    /* With fewer rows than this for each key head, packing the keys costs more than it saves. */
    MIN_PACKED_ROWS = 6,
    /* Without packing: the sums of values that are in registers at once, and how far ahead keys are fetched. */
    MIXED_QUERIES = 3,
    VALUE_VECTORS = 4,
    KEYS_AHEAD = 32,
};

typedef struct {
    const attention_step *step;
    int64_t group, parts;
} attention_job;

/* SCORE_ROWS rows of scores, the keys and the values in panels, and one panel's keys as rows of float32. */
typedef struct {
    float *scores, *keys, *values, *widened;
    int64_t score_stride;
} attention_scratch;

INLINE attention_scratch lay_out_attention(const attention_step *s, pte_scratch *scratch) {
    const int64_t length = round_up(s->length, scratch->tiles.panel);
    attention_scratch pieces = {.score_stride = length + scratch->tiles.lanes};
    pieces.scores = take(&scratch->own, pieces.score_stride, SCORE_ROWS * sizeof(float));
    pieces.keys = take(&scratch->own, times(length, s->depth), sizeof(float));
    pieces.values =
        take(&scratch->own, times(round_up(s->value_depth, scratch->tiles.panel), s->length), sizeof(float));
    if (s->keys.elements.type != TYPE_float32)
        pieces.widened = take(&scratch->own, s->depth, scratch->tiles.panel * (int64_t)sizeof(float));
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

/* The keys or the values of one head. `row_bytes` is how far apart they are. */
typedef struct {
    element_type type;
    const char *elements;
    const float *scales;
    const int8_t *zero_points;
    int64_t row_bytes, column_stride, scale_stride, zero_point_stride;
} head_rows;

INLINE head_rows head_of(const attended *a, int64_t batch, int64_t head) {
    return (head_rows){a->elements.type,
                       input_at(a->elements, offset_of(a->strides, batch, head, 0)),
                       optional_at(a->scales, offset_of(a->scale_strides, batch, head, 0)),
                       a->zero_points ? a->zero_points + offset_of(a->zero_point_strides, batch, head, 0) : NULL,
                       a->strides[2] * size_of_type(a->elements.type),
                       a->strides[3],
                       a->scale_strides[2],
                       a->zero_point_strides[2]};
}

INLINE float scale_of(const head_rows *h, element_type type, int64_t row) {
    return type == TYPE_int8 ? h->scales[row * h->scale_stride] : 1;
}

INLINE int32_t zero_point_of(const head_rows *h, element_type type, int64_t row) {
    return type == TYPE_int8 ? h->zero_points[row * h->zero_point_stride] : 0;
}

/* Up to `count` of a dense row's elements, before its scale. Lanes past them are finite. */
INLINE vfloat load_stored(const char *row, element_type type, int32_t zero_point, int64_t at, int64_t count) {
    if (type == TYPE_float32) return load_up_to((const float *)row + at, count);
    if (type == TYPE_int8) return to_float(load_bytes_up_to((const int8_t *)row + at, count) - zero_point);
    return load_halves((const uint16_t *)row + at, type, count);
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

/* The products of a query with LANES keys from `first`, before their scales. Those past `last` are the last one's. */
INLINE vfloat score_keys(const float *query, const head_rows *keys, element_type type, int64_t first, int64_t last,
                         int64_t depth) {
    enum { TOGETHER = 4 };
    vfloat sums[LANES];
    _Pragma("GCC unroll 1")
    for (int j = 0; j < LANES; j += TOGETHER) {
        const char *rows[TOGETHER];
        int32_t zero_points[TOGETHER];
        vfloat parts[TOGETHER] = {0};
        UNROLL
        for (int k = 0; k < TOGETHER; k++) {
            const int64_t key = least(first + j + k, last);
            rows[k] = keys->elements + key * keys->row_bytes, zero_points[k] = zero_point_of(keys, type, key);
        }
        int64_t i = 0;
        for (; i + LANES <= depth; i += LANES) {
            UNROLL
            for (int k = 0; k < TOGETHER; k++)
                parts[k] =
                    multiply_add(load(query + i), load_stored(rows[k], type, zero_points[k], i, LANES), parts[k]);
        }
        UNROLL
        for (int k = 0; k < TOGETHER; k++) {
            sums[j + k] = parts[k];
            if (i < depth)
                sums[j + k] +=
                    load_partial(query + i, depth - i) * load_stored(rows[k], type, zero_points[k], i, depth - i);
        }
    }
    return lane_sums(sums);
}

INLINE void fetch_row(const char *row, int64_t bytes) {
    for (int64_t i = 0; i < bytes; i += CACHE_LINE) __builtin_prefetch(row + i);
}

/* Queries that share their keys and values, by rising length, and a row of scores for each. */
typedef struct {
    const query_row *rows;
    int64_t count;
    float *scores;
    int64_t stride;
} query_rows;

/* All the queries meet a few keys before the next are read, and meanwhile fetch what is to come: a cache's rows are too
 * far apart for the processor to do that by itself. */
INLINE void score_in_place(const attention_step *s, query_rows q, const head_rows *keys, const head_rows *values,
                           element_type type) {
    const int64_t length = q.rows[q.count - 1].length;
    for (int64_t first = 0; first < length; first += LANES)
        for (int64_t r = 0; r < q.count; r++) {
            for (int64_t key = first + r; key < least(first + LANES, length); key += q.count) {
                fetch_row(keys->elements + least(key + KEYS_AHEAD, length - 1) * keys->row_bytes,
                          s->depth * size_of_type(type));
                fetch_row(values->elements + key * values->row_bytes, s->value_depth * size_of_type(type));
            }
            float *scores = q.scores + r * q.stride;
            store(scores + first, score_keys(q.rows[r].query, keys, type, first, length - 1, s->depth));
            for (int64_t key = first; type == TYPE_int8 && key < least(first + LANES, length); key++)
                scores[key] *= scale_of(keys, type, key);
        }
}

/* `columns` of the values, from `first`, for `count` queries of one length. */
INLINE void mix_values(query_rows q, int count, const float *factors, const head_rows *values, element_type type,
                       int64_t first, int64_t columns) {
    vfloat sums[MIXED_QUERIES][VALUE_VECTORS] = {0};
    const char *value = values->elements + first * size_of_type(type);
    for (int64_t key = 0, length = q.rows[0].length; key < length; key++, value += values->row_bytes) {
        const int32_t zero_point = zero_point_of(values, type, key);
        UNROLL
        for (int v = 0; v < VALUE_VECTORS; v++) {
            if (v * LANES >= columns) break;
            const vfloat x = load_stored(value, type, zero_point, v * LANES, columns - v * LANES);
            UNROLL
            for (int r = 0; r < count; r++)
                sums[r][v] = add_product(sums[r][v], q.scores[r * q.stride + key] * scale_of(values, type, key), x);
        }
    }
    UNROLL
    for (int r = 0; r < count; r++) {
        UNROLL
        for (int v = 0; v < VALUE_VECTORS; v++)
            if (v * LANES < columns)
                store_up_to(q.rows[r].out + first + v * LANES, sums[r][v] * factors[r], columns - v * LANES);
    }
}

/* Reads the keys and values where they are. Both are of this type. */
INLINE void attend_in_place_as(element_type type, const attention_step *s, query_rows q, head_rows keys,
                               head_rows values) {
    enum { WIDTH = VALUE_VECTORS * LANES };
    score_in_place(s, q, &keys, &values, type);
    for (int count; q.count > 0; q.rows += count, q.scores += count * q.stride, q.count -= count) {
        const int are_alike = q.count >= MIXED_QUERIES && q.rows[0].length == q.rows[MIXED_QUERIES - 1].length;
        count = are_alike && s->value_depth % WIDTH == 0 ? MIXED_QUERIES : 1;
        float factors[MIXED_QUERIES];
        for (int r = 0; r < count; r++) factors[r] = weigh(s, &q.rows[r], q.scores + r * q.stride);
        for (int64_t column = 0; column < s->value_depth; column += WIDTH)
            if (count > 1) mix_values(q, MIXED_QUERIES, factors, &values, type, column, WIDTH);
            else if (column + WIDTH <= s->value_depth) mix_values(q, 1, factors, &values, type, column, WIDTH);
            else mix_values(q, 1, factors, &values, type, column, s->value_depth - column);
    }
}

static NOINLINE void attend_in_place(const attention_step *s, query_rows q, const head_rows *keys,
                                     const head_rows *values) {
    switch (keys->type) {
    case TYPE_float16: attend_in_place_as(TYPE_float16, s, q, *keys, *values); break;
    case TYPE_bfloat16: attend_in_place_as(TYPE_bfloat16, s, q, *keys, *values); break;
    case TYPE_int8: attend_in_place_as(TYPE_int8, s, q, *keys, *values); break;
    default: attend_in_place_as(TYPE_float32, s, q, *keys, *values);
    }
}

/* `count` real numbers of a row, from column `first`. */
static void widen_row(float *to, const head_rows *h, int64_t row, int64_t first, int64_t count) {
    const char *from = h->elements + row * h->row_bytes + first * h->column_stride * size_of_type(h->type);
    read_floats(to, from, h->type, h->column_stride, count);
    if (h->type != TYPE_int8) return;
    const float zero_point = (float)zero_point_of(h, TYPE_int8, row), scale = scale_of(h, TYPE_int8, row);
    for (int64_t i = 0; i < count; i += LANES)
        store_up_to(to + i, (load_up_to(to + i, count - i) - zero_point) * scale, count - i);
}

static void pack_keys(const attention_step *s, const head_rows *keys, const attention_scratch *pieces) {
    for (int64_t key = 0; key < s->length; key += PANEL) {
        float *panel = pieces->keys + key * s->depth;
        const int64_t count = least(s->length - key, PANEL);
        if (keys->type == TYPE_float32) {
            const float *rows = (const float *)(keys->elements + key * keys->row_bytes);
            pack_panel(panel, rows, s->depth, count, keys->column_stride, s->keys.strides[2]);
        } else {
            for (int64_t i = 0; i < count; i++) widen_row(pieces->widened + i * s->depth, keys, key + i, 0, s->depth);
            pack_panel(panel, pieces->widened, s->depth, count, 1, s->depth);
        }
    }
}

static void pack_values(const attention_step *s, const head_rows *values, const attention_scratch *pieces) {
    for (int64_t column = 0; column < s->value_depth; column += PANEL) {
        float *panel = pieces->values + column * s->length;
        const int64_t count = least(s->value_depth - column, PANEL);
        if (values->type == TYPE_float32) {
            pack_panel(panel, (const float *)values->elements + column, s->length, count, s->values.strides[2], 1);
        } else {
            if (count < PANEL) memset(panel, 0, (size_t)s->length * PANEL * sizeof(float));
            for (int64_t key = 0; key < s->length; key++) widen_row(panel + key * PANEL, values, key, column, count);
        }
    }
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
    const head_rows keys = head_of(&s->keys, batch, key_head), values = head_of(&s->values, batch, key_head);
    const attention_scratch pieces = lay_out_attention(s, SCRATCH(scratch, NULL));
    if (queries < MIN_PACKED_ROWS && keys.column_stride == 1 && keys.type == values.type) {
        query_row rows[MIN_PACKED_ROWS];
        query_rows q = {rows, 0, pieces.scores, pieces.score_stride};
        for (int64_t index = part; index < queries; index += job->parts)
            rows[q.count++] = query_at(job, batch, key_head, index);
        attend_in_place(s, q, &keys, &values);
        return;
    }

    pack_keys(s, &keys, &pieces);
    pack_values(s, &values, &pieces);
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
    int64_t queries = s->rows * job.group, most_parts = queries < MIN_PACKED_ROWS
                                                            ? least(queries, run->threads / matrices)
                                                            : divide_up(queries, SCORE_ROWS);
    /* Each part reads or packs the keys again, so heads are split only as far as it takes to keep all threads busy. */
    while (matrices * job.parts % run->threads && matrices * job.parts < 4 * run->threads && job.parts < most_parts)
        job.parts++;
    double cost = product_cost(matrices * greatest(queries, LANES) * s->length, s->depth + s->value_depth + 32);
    pte_parallel(run, attend, &job, matrices * job.parts, cost);
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(attention, lay_out_attention);
