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

enum { RUN = STACK_RUN };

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

#define ZIP_VECTORS(name, expression)                                                                                  \
    case FUNCTION_##name:                                                                                              \
        for (int64_t i = 0; USES(FUNCTION_##name) != 0 && i < count; i += LANES) {                                     \
            vfloat a = load_up_to(left + i, count - i), b = load_up_to(right + i, count - i);                          \
            store_up_to(out + i, expression, count - i);                                                               \
        }                                                                                                              \
        break

static NOINLINE void combine_floats(const instruction *s, float *out, const void *const *in, int64_t count) {
    const float *left = in[s->slots[0]], *right = in[s->slots[1]], *last = in[s->slots[2]];
    float alpha = (float)s->alpha;
    switch (s->function) {
        ZIP_VECTORS(add, multiply_add(b, splat(alpha), a));
        ZIP_VECTORS(subtract, multiply_add(b, splat(-alpha), a));
        ZIP_VECTORS(multiply, a * b);
        ZIP_VECTORS(divide, a / b);
        ZIP_VECTORS(minimum, smaller(a, b));
        ZIP_VECTORS(maximum, larger(a, b));
        ZIP_VECTORS(eq, truth(a == b));
        ZIP_VECTORS(ne, truth(a != b));
        ZIP_VECTORS(lt, truth(a < b));
        ZIP_VECTORS(le, truth(a <= b));
        ZIP_VECTORS(gt, truth(a > b));
        ZIP_VECTORS(ge, truth(a >= b));
        ZIP_VECTORS(where, choose(a != 0.0f, b, load_up_to(last + i, count - i)));
        ZIP_VECTORS(logical_and, truth((a != 0.0f) & (b != 0.0f)));
        ZIP_VECTORS(logical_or, truth((a != 0.0f) | (b != 0.0f)));
        ZIP_VECTORS(logical_xor, truth((a != 0.0f) ^ (b != 0.0f)));
        ZIP_VECTORS(trunc_divide, vector_trunc(a / b));
        ZIP_VECTORS(hypot, vector_hypot(a, b));
        ZIP_VECTORS(copysign, with_sign_of(b, magnitude(a)));
    default:
        if (s->function < FUNCTION_add) map_floats(s->function, out, left, count, alpha, (float)s->beta);
        else pte_combine_floats(s->function, out, left, right, count);
    }
}

#define ON_INTEGERS(name, expression)                                                                                  \
    case FUNCTION_##name:                                                                                              \
        for (int64_t i = 0; USES(FUNCTION_##name) != 0 && i < count; i++) out[i] = (int64_t)(expression);              \
        break

/* Unsigned arithmetic wraps, as PyTorch's integers do. False if a divisor is zero. */
static NOINLINE bool combine_integers(const instruction *s, int64_t *out, const void *const *in, int64_t count) {
    const int64_t *a = in[s->slots[0]], *b = in[s->slots[1]], *c = in[s->slots[2]];
    uint64_t alpha = (uint64_t)truncated(s->alpha);
    switch (s->function) {
        ON_INTEGERS(identity, a[i]);
        ON_INTEGERS(negate, -(uint64_t)a[i]);
        ON_INTEGERS(abs, a[i] < 0 ? -(uint64_t)a[i] : (uint64_t)a[i]);
        ON_INTEGERS(sign, (a[i] > 0) - (a[i] < 0));
        ON_INTEGERS(logical_not, !a[i]);
        ON_INTEGERS(add, (uint64_t)a[i] + alpha * (uint64_t)b[i]);
        ON_INTEGERS(subtract, (uint64_t)a[i] - alpha * (uint64_t)b[i]);
        ON_INTEGERS(multiply, (uint64_t)a[i] * (uint64_t)b[i]);
        ON_INTEGERS(minimum, least(a[i], b[i]));
        ON_INTEGERS(maximum, greatest(a[i], b[i]));
        ON_INTEGERS(eq, a[i] == b[i]);
        ON_INTEGERS(ne, a[i] != b[i]);
        ON_INTEGERS(lt, a[i] < b[i]);
        ON_INTEGERS(le, a[i] <= b[i]);
        ON_INTEGERS(gt, a[i] > b[i]);
        ON_INTEGERS(ge, a[i] >= b[i]);
        ON_INTEGERS(bit_and, a[i] & b[i]);
        ON_INTEGERS(bit_or, a[i] | b[i]);
        ON_INTEGERS(bit_xor, a[i] ^ b[i]);
        ON_INTEGERS(left_shift, (uint64_t)b[i] < 64 ? (uint64_t)a[i] << b[i] : 0);
        ON_INTEGERS(right_shift, a[i] >> ((uint64_t)b[i] < 64 ? b[i] : 63));
        ON_INTEGERS(logical_and, !!a[i] & !!b[i]);
        ON_INTEGERS(logical_or, !!(a[i] | b[i]));
        ON_INTEGERS(logical_xor, !a[i] != !b[i]);
        ON_INTEGERS(where, a[i] ? b[i] : c[i]);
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
    if (USES(TYPE_float64) != 0 && job->step->compute_type == TYPE_float64)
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
