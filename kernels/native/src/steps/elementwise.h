/* A short program of elementwise functions, with broadcasting. Runs are computed as float32 or as int64, and converted
 * on the way in and out where their type is another. */
#include "../convert.h"
#include "../functions.h"
#include "../walk.h"

LIMIT(MAX_OPERANDS, 5);
LIMIT(MAX_FORMULA, 8);
_Static_assert(MAX_OPERANDS + 1 <= MAX_WALKED, "the walk has the output too");

/* A slot is an operand's number, or past those the number of an earlier instruction. The last gives the output. */
STRUCT(instruction, elementwise_function function, double alpha, float beta, int64_t slots[3]);

/* The output is dense. */
STEP(elementwise, element_type compute_type, typed_output out, int64_t operand_count,
     typed_input operands[MAX_OPERANDS], int64_t rank, int64_t sizes[MAX_RANK], int64_t out_strides[MAX_RANK],
     int64_t operand_strides[MAX_OPERANDS][MAX_RANK], int64_t length, instruction program[MAX_FORMULA]);

enum { RUN = 256 };

typedef union {
    float floats[RUN];
    int64_t integers[RUN];
} run_buffer;

typedef struct {
    const elementwise_step *step;
    walk walk;
} elementwise_job;

#define ZIP_VECTORS(expression)                                                                                        \
    for (int64_t i = 0; i < count; i += LANES) {                                                                       \
        vfloat a = load_up_to(left + i, count - i), b = load_up_to(right + i, count - i);                              \
        store_up_to(out + i, expression, count - i);                                                                   \
    }                                                                                                                  \
    break

INLINE vfloat truth(vint mask) { return (vfloat)(mask & (vint)splat(1.0f)); }

static NOINLINE void combine_floats(const instruction *s, float *out, const void *const *in, int64_t count) {
    const float *left = in[s->slots[0]], *right = in[s->slots[1]], *last = in[s->slots[2]];
    float alpha = (float)s->alpha;
    switch (s->function) {
    case FUNCTION_add: ZIP_VECTORS(multiply_add(b, splat(alpha), a));
    case FUNCTION_subtract: ZIP_VECTORS(multiply_add(b, splat(-alpha), a));
    case FUNCTION_multiply: ZIP_VECTORS(a * b);
    case FUNCTION_divide: ZIP_VECTORS(a / b);
    case FUNCTION_minimum: ZIP_VECTORS(smaller(a, b));
    case FUNCTION_maximum: ZIP_VECTORS(larger(a, b));
    case FUNCTION_eq: ZIP_VECTORS(truth(a == b));
    case FUNCTION_ne: ZIP_VECTORS(truth(a != b));
    case FUNCTION_lt: ZIP_VECTORS(truth(a < b));
    case FUNCTION_le: ZIP_VECTORS(truth(a <= b));
    case FUNCTION_gt: ZIP_VECTORS(truth(a > b));
    case FUNCTION_ge: ZIP_VECTORS(truth(a >= b));
    case FUNCTION_where: ZIP_VECTORS(choose(a != 0.0f, b, load_up_to(last + i, count - i)));
    case FUNCTION_power:
        for (int64_t i = 0; i < count; i++) out[i] = powf(left[i], right[i]);
        break;
    default: map_floats(s->function, out, left, count, alpha, s->beta);
    }
}

#define EACH(expression)                                                                                               \
    for (int64_t i = 0; i < count; i++) out[i] = (int64_t)(expression);                                                \
    break

/* Unsigned arithmetic wraps, as PyTorch's integers do. */
static NOINLINE void combine_integers(const instruction *s, int64_t *out, const void *const *in, int64_t count) {
    const int64_t *a = in[s->slots[0]], *b = in[s->slots[1]], *c = in[s->slots[2]];
    uint64_t alpha = (uint64_t)truncated(s->alpha);
    switch (s->function) {
    case FUNCTION_identity: EACH(a[i]);
    case FUNCTION_negate: EACH(-(uint64_t)a[i]);
    case FUNCTION_abs: EACH(a[i] < 0 ? -(uint64_t)a[i] : (uint64_t)a[i]);
    case FUNCTION_logical_not: EACH(!a[i]);
    case FUNCTION_add: EACH((uint64_t)a[i] + alpha * (uint64_t)b[i]);
    case FUNCTION_subtract: EACH((uint64_t)a[i] - alpha * (uint64_t)b[i]);
    case FUNCTION_multiply: EACH((uint64_t)a[i] * (uint64_t)b[i]);
    case FUNCTION_minimum: EACH(least(a[i], b[i]));
    case FUNCTION_maximum: EACH(greatest(a[i], b[i]));
    case FUNCTION_eq: EACH(a[i] == b[i]);
    case FUNCTION_ne: EACH(a[i] != b[i]);
    case FUNCTION_lt: EACH(a[i] < b[i]);
    case FUNCTION_le: EACH(a[i] <= b[i]);
    case FUNCTION_gt: EACH(a[i] > b[i]);
    case FUNCTION_ge: EACH(a[i] >= b[i]);
    case FUNCTION_bit_and: EACH(a[i] & b[i]);
    case FUNCTION_bit_or: EACH(a[i] | b[i]);
    case FUNCTION_bit_xor: EACH(a[i] ^ b[i]);
    case FUNCTION_where: EACH(a[i] ? b[i] : c[i]);
    default: break;
    }
}

static void elementwise_part(const void *work, int64_t task, void *scratch) {
    (void)scratch;
    const elementwise_job *job = work;
    const elementwise_step *s = job->step;
    const walk *w = &job->walk;
    const int is_float = s->compute_type == TYPE_float32;
    _Alignas(CACHE_LINE) run_buffer buffers[MAX_OPERANDS + 1], results[MAX_FORMULA];
    /* What each buffer was last filled from. A broadcast operand repeats, and is then not read again. */
    struct {
        const void *from;
        int64_t count;
    } filled[MAX_OPERANDS + 1] = {{0}};

    span part = elements_of(w, task);
    for (cursor at = cursor_at(w, part.first); part.first < part.end;) {
        int64_t count = least(least(left_in_row(w, &at), part.end - part.first), RUN);
        const void *in[MAX_OPERANDS + MAX_FORMULA];
        for (int t = 1; t <= s->operand_count; t++) {
            const element_type type = s->operands[t - 1].type;
            const void *from = in[t - 1] = input_at(s->operands[t - 1], at.offsets[t]);
            if (type == s->compute_type && inner_stride(w, t) == 1) continue;
            in[t - 1] = &buffers[t];
            if (filled[t].from == from && filled[t].count >= count) continue;
            if (is_float) read_floats(buffers[t].floats, from, type, inner_stride(w, t), count);
            else read_integers(buffers[t].integers, from, type, inner_stride(w, t), count);
            filled[t].from = from, filled[t].count = count;
        }
        void *out = output_at(s->out, at.offsets[0]);
        void *result = s->out.type == s->compute_type ? out : &buffers[0];
        for (int i = 0; i < s->length; i++) {
            void *to = i == s->length - 1 ? result : &results[i];
            if (is_float) combine_floats(&s->program[i], to, in, count);
            else combine_integers(&s->program[i], to, in, count);
            in[s->operand_count + i] = to;
        }
        if (result != out)
            (is_float ? write_floats(out, s->out.type, result, count)
                      : write_integers(out, s->out.type, result, count));
        advance(w, &at, count);
        part.first += count;
    }
}

static pte_status run_elementwise(pte_run *run, const elementwise_step *s) {
    elementwise_job job;
    job.step = s;
    const int64_t *strides[MAX_OPERANDS + 1] = {s->out_strides};
    for (int t = 0; t < MAX_OPERANDS; t++) strides[t + 1] = s->operand_strides[t];
    plan_walk(&job.walk, (int)s->operand_count + 1, s->rank, s->sizes, strides);
    int64_t elements = job.walk.elements;
    pte_parallel(run, elementwise_part, &job, divide_up(elements, TASK_ELEMENTS),
                 (double)(elements * (s->length + 3)) / LANES);
    return PTE_OK;
}

DEFINE_STEP(elementwise);
