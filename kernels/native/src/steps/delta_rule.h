/* The gated delta rule. For each token the state decays, is corrected towards giving the value for the key, and answers
 * the queries. Its columns never meet, so a task takes a few of them through all the tokens. */
#include "../vector.h"

/* [batch, heads, rows, size] */
STRUCT(head_tensor, const float *data, int64_t strides[4]);

/* The outputs are dense, and so are the rows of `value` and `state`. `group` heads of `query` read each state. */
STEP(delta_rule, float *out, float *final_state, head_tensor query, head_tensor key, head_tensor value,
     head_tensor decay, head_tensor beta, head_tensor state, int64_t batch, int64_t heads, int64_t group,
     int64_t length, int64_t key_size, int64_t value_size);

/* Enough sums to hide an addition's latency, with registers left for the corrections. */
enum { STATE_VECTORS = 4, STATE_COLUMNS = STATE_VECTORS * LANES };

/* In the state itself, the rows of these columns would compete for the same few sets of the cache. */
static vfloat *lay_out_delta_rule(const delta_rule_step *s, pte_scratch *scratch) {
    return take(&scratch->own, s->key_size, STATE_VECTORS * scratch->tiles.lanes * sizeof(float));
}

INLINE const float *row_of_head(const head_tensor *t, int64_t batch, int64_t head, int64_t row) {
    return t->data + batch * t->strides[0] + head * t->strides[1] + row * t->strides[2];
}

INLINE void load_columns(vfloat *to, const float *from, int64_t count) {
    UNROLL
    for (int v = 0; v < STATE_VECTORS; v++)
        to[v] = v * LANES < count ? load_up_to(from + v * LANES, count - v * LANES) : splat(0.0f);
}

INLINE void store_columns(float *to, const vfloat *from, int64_t count) {
    UNROLL
    for (int v = 0; v < STATE_VECTORS; v++)
        if (v * LANES < count) store_up_to(to + v * LANES, from[v], count - v * LANES);
}

static void follow_tokens(const void *fields, int64_t task, void *scratch) {
    const delta_rule_step *s = fields;
    const int64_t blocks = divide_up(s->value_size, STATE_COLUMNS), size = s->key_size;
    const int64_t first = task % blocks * STATE_COLUMNS, count = s->value_size - first;
    const int64_t matrix = task / blocks, batch = matrix / s->heads, head = matrix % s->heads;
    const int64_t key_step = s->key.strides[3], decay_step = s->decay.strides[3], query_step = s->query.strides[3];
    vfloat *state = lay_out_delta_rule(s, SCRATCH(scratch, NULL));
    for (int64_t i = 0; i < size; i++)
        load_columns(state + i * STATE_VECTORS, row_of_head(&s->state, batch, head, i) + first, count);

    for (int64_t token = 0; token < s->length; token++) {
        if (token % 64 == 63 && pte_is_stopped()) return;
        const float *key = row_of_head(&s->key, batch, head, token),
                    *decay = row_of_head(&s->decay, batch, head, token);
        vfloat recalled[STATE_VECTORS] = {{0}}, surprise[STATE_VECTORS];
        for (int64_t i = 0; i < size; i++) {
            const vfloat k = splat(key[i * key_step]), gate = splat(decay[i * decay_step]);
            UNROLL
            for (int v = 0; v < STATE_VECTORS; v++)
                recalled[v] = multiply_add(state[i * STATE_VECTORS + v] *= gate, k, recalled[v]);
        }
        load_columns(surprise, row_of_head(&s->value, batch, head, token) + first, count);
        UNROLL
        for (int v = 0; v < STATE_VECTORS; v++)
            surprise[v] = (surprise[v] - recalled[v]) * *row_of_head(&s->beta, batch, head, token);

        for (int64_t member = 0; member < s->group; member++) {
            const float *query = row_of_head(&s->query, batch, head * s->group + member, token);
            vfloat answer[STATE_VECTORS] = {{0}};
            for (int64_t i = 0; i < size; i++) {
                const vfloat k = splat(key[i * key_step]), q = splat(query[i * query_step]);
                vfloat *row = state + i * STATE_VECTORS;
                UNROLL
                for (int v = 0; v < STATE_VECTORS; v++) {
                    if (member == 0) row[v] = multiply_add(surprise[v], k, row[v]);
                    answer[v] = multiply_add(row[v], q, answer[v]);
                }
            }
            store_columns(s->out + ((matrix * s->group + member) * s->length + token) * s->value_size + first, answer,
                          count);
        }
    }
    for (int64_t i = 0; i < size; i++)
        store_columns(s->final_state + (matrix * size + i) * s->value_size + first, state + i * STATE_VECTORS, count);
}

static pte_status run_delta_rule(pte_run *run, const delta_rule_step *s) {
    const int64_t tasks = s->batch * s->heads * divide_up(s->value_size, STATE_COLUMNS);
    const double passes = (double)s->length * (double)(s->group + 1) + 4;
    pte_parallel(run, follow_tokens, s, tasks, (double)tasks * passes * (double)s->key_size * STATE_VECTORS);
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(delta_rule, lay_out_delta_rule);
