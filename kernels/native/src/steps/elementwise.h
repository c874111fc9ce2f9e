/* A short program of elementwise functions, with broadcasting. Runs are computed as float32, float64 or int64, and
 * converted on the way in and out where their type is another. */
#include "../convert.h"
#include "../functions.h"
#include "../walk.h"

LIMIT(MAX_OPERANDS, 5);
LIMIT(MAX_FORMULA, 8);
_Static_assert(MAX_OPERANDS + 1 <= MAX_WALKED, "the walk has the output too");

/* A slot is an operand's number, or past those the number of an earlier instruction. The last gives the output. */
STRUCT(instruction, elementwise_function function, double alpha, double beta, int64_t slots[3]);

/* The output is dense. It fails as a check does if an integer is divided by zero. */
STEP(elementwise, element_type compute_type, typed_output out, int64_t operand_count,
     typed_input operands[MAX_OPERANDS], int64_t rank, int64_t sizes[MAX_RANK], int64_t out_strides[MAX_RANK],
     int64_t operand_strides[MAX_OPERANDS][MAX_RANK], int64_t length, instruction program[MAX_FORMULA]);

enum { RUN = 256 };

typedef union {
    float floats[RUN];
    double doubles[RUN];
    int64_t integers[RUN];
} run_buffer;

typedef struct {
    const elementwise_step *step;
    walk walk;
    atomic_bool *has_failed;
} elementwise_job;

#define ZIP_VECTORS(expression)                                                                                        \
    for (int64_t i = 0; i < count; i += LANES) {                                                                       \
        vfloat a = load_up_to(left + i, count - i), b = load_up_to(right + i, count - i);                              \
        store_up_to(out + i, expression, count - i);                                                                   \
    }                                                                                                                  \
    break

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
    case FUNCTION_logical_and: ZIP_VECTORS(truth((a != 0.0f) & (b != 0.0f)));
    case FUNCTION_logical_or: ZIP_VECTORS(truth((a != 0.0f) | (b != 0.0f)));
    case FUNCTION_logical_xor: ZIP_VECTORS(truth((a != 0.0f) ^ (b != 0.0f)));
    case FUNCTION_trunc_divide: ZIP_VECTORS(vector_trunc(a / b));
    case FUNCTION_hypot: ZIP_VECTORS(vector_hypot(a, b));
    case FUNCTION_copysign: ZIP_VECTORS(with_sign_of(b, magnitude(a)));
    default:
        if (s->function < FUNCTION_add) map_floats(s->function, out, left, count, alpha, (float)s->beta);
        else pte_combine_floats(s->function, out, left, right, count);
    }
}

#define EACH(expression)                                                                                               \
    for (int64_t i = 0; i < count; i++) out[i] = (int64_t)(expression);                                                \
    break

/* Unsigned arithmetic wraps, as PyTorch's integers do. False if a divisor is zero. */
static NOINLINE bool combine_integers(const instruction *s, int64_t *out, const void *const *in, int64_t count) {
    const int64_t *a = in[s->slots[0]], *b = in[s->slots[1]], *c = in[s->slots[2]];
    uint64_t alpha = (uint64_t)truncated(s->alpha);
    switch (s->function) {
    case FUNCTION_identity: EACH(a[i]);
    case FUNCTION_negate: EACH(-(uint64_t)a[i]);
    case FUNCTION_abs: EACH(a[i] < 0 ? -(uint64_t)a[i] : (uint64_t)a[i]);
    case FUNCTION_sign: EACH((a[i] > 0) - (a[i] < 0));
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
    case FUNCTION_left_shift: EACH((uint64_t)b[i] < 64 ? (uint64_t)a[i] << b[i] : 0);
    case FUNCTION_right_shift: EACH(a[i] >> ((uint64_t)b[i] < 64 ? b[i] : 63));
    case FUNCTION_logical_and: EACH(!!a[i] & !!b[i]);
    case FUNCTION_logical_or: EACH(!!(a[i] | b[i]));
    case FUNCTION_logical_xor: EACH(!a[i] != !b[i]);
    case FUNCTION_where: EACH(a[i] ? b[i] : c[i]);
    default: return pte_combine_integers(s->function, out, a, b, count);
    }
    return true;
}

/* Doubles are rare, so other types reach them by way of floats or integers, either of which holds them exactly. */
static NOINLINE void read_doubles(double *to, const void *from, element_type type, int64_t stride, int64_t count) {
    run_buffer passing;
    if (type == TYPE_float64) {
        copy_run(to, 1, from, stride, count, sizeof *to);
    } else if (type == TYPE_int64 || type == TYPE_int32) {
        read_integers(passing.integers, from, type, stride, count);
        for (int64_t i = 0; i < count; i++) to[i] = (double)passing.integers[i];
    } else {
        read_floats(passing.floats, from, type, stride, count);
        for (int64_t i = 0; i < count; i++) to[i] = passing.floats[i];
    }
}

static NOINLINE void write_doubles(void *to, element_type type, const double *from, int64_t count) {
    run_buffer passing;
    if (type < TYPE_float64) {
        read_floats(passing.floats, from, TYPE_float64, 1, count);
        write_floats(to, type, passing.floats, count);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        bool is_past_int32 = type == TYPE_int32 && !(fabs(from[i]) < 0x1p31);
        passing.integers[i] = type == TYPE_bool ? from[i] != 0 : is_past_int32 ? INT32_MIN : truncated(from[i]);
    }
    write_integers(to, type, passing.integers, count);
}

static NOINLINE void combine_others(const elementwise_job *job, const instruction *s, void *out, const void *const *in,
                                    int64_t count) {
    if (job->step->compute_type == TYPE_float64)
        pte_combine_doubles(s->function, s->alpha, s->beta, out, in[s->slots[0]], in[s->slots[1]], in[s->slots[2]],
                            count);
    else if (!combine_integers(s, out, in, count)) atomic_store_explicit(job->has_failed, true, memory_order_relaxed);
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
            else if (s->compute_type == TYPE_float64)
                read_doubles(buffers[t].doubles, from, type, inner_stride(w, t), count);
            else read_integers(buffers[t].integers, from, type, inner_stride(w, t), count);
            filled[t].from = from, filled[t].count = count;
        }
        void *out = output_at(s->out, at.offsets[0]);
        void *result = s->out.type == s->compute_type ? out : &buffers[0];
        for (int i = 0; i < s->length; i++) {
            void *to = i == s->length - 1 ? result : &results[i];
            if (is_float) combine_floats(&s->program[i], to, in, count);
            else combine_others(job, &s->program[i], to, in, count);
            in[s->operand_count + i] = to;
        }
        if (result != out) {
            if (is_float) write_floats(out, s->out.type, result, count);
            else if (s->compute_type == TYPE_float64) write_doubles(out, s->out.type, result, count);
            else write_integers(out, s->out.type, result, count);
        }
        advance(w, &at, count);
        part.first += count;
    }
}

static pte_status run_elementwise(pte_run *run, const elementwise_step *s) {
    elementwise_job job;
    atomic_bool has_failed = false;
    job.step = s, job.has_failed = &has_failed;
    const int64_t *strides[MAX_OPERANDS + 1] = {s->out_strides};
    for (int t = 0; t < MAX_OPERANDS; t++) strides[t + 1] = s->operand_strides[t];
    plan_walk(&job.walk, (int)s->operand_count + 1, s->rank, s->sizes, strides);
    int64_t elements = job.walk.elements;
    double cycles = 3.0 / LANES;
    for (int i = 0; i < s->length; i++)
        cycles += has_vector_form(s->program[i].function) ? 1.0 / LANES : LIBRARY_CYCLES;
    pte_parallel(run, elementwise_part, &job, divide_up(elements, TASK_ELEMENTS), (double)elements * cycles);
    return has_failed ? PTE_CHECK_FAILED : PTE_OK;
}

DEFINE_STEP(elementwise);
