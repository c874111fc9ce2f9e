/* Elementwise operations, reductions and products. */
#include "stand_in.h"

static double clamp(double x, double low, double high) { return x < low ? low : x > high ? high : x; }
static double larger(double x, double y) { return x > y || isnan(x) ? x : y; }

static double fused(double x, int fuse) {
    return fuse == 1 ? clamp(x, 0, INFINITY) : fuse == 2 ? clamp(x, -1, 1) : fuse == 3 ? clamp(x, 0, 6) : x;
}

bool activate(Operand *out, int fuse) {
    int count = element_count(out);
    FOR (i, count) out->values[i] = fused(out->values[i], fuse);
    return fuse >= 0 && fuse <= 3;
}

static double of_one(const Call *call, double x) {
    switch (call->code) {
    case ABS: return fabs(x);
    case ELU: return x < 0 ? call->in[1]->values[0] * expm1(x) : x;
    case EXP: return exp(x);
    case HARD_SWISH: return x * clamp(x + 3, 0, 6) / 6;
    case LOG: return log(x);
    case LOGISTIC: return 1 / (1 + exp(-x));
    case NEG: return -x;
    case RELU:
    case RELU1:
    case RELU6: return fused(x, 1 + call->code - RELU);
    case RSQRT: return 1 / sqrt(x);
    case SQRT: return sqrt(x);
    case TANH: return tanh(x);
    default: return x; /* QUANTIZE and DEQUANTIZE change only the type. */
    }
}

bool unary(const Call *call) {
    const Operand *in = call->in[0];
    int count = element_count(in);
    CHECK(allocate(call->out, in->rank, in->dims));
    FOR (i, count) call->out->values[i] = of_one(call, in->values[i]);
    return true;
}

static double of_two(const Call *call, double x, double y) {
    switch (call->code) {
    case ADD: return x + y;
    case SUB: return x - y;
    case MUL: return x * y;
    case DIV: return !y && call->out->type == TENSOR_INT32 ? 0 : x / y;
    case MAXIMUM: return larger(x, y);
    case MINIMUM: return -larger(-x, -y);
    case POW: return pow(x, y);
    default: return x < 0 ? x * y : x;
    }
}

bool binary(const Call *call) {
    const Operand *left = call->in[0], *right = call->in[1];
    int rank = left->rank > right->rank ? left->rank : right->rank, dims[MAX_RANK], at[MAX_RANK];
    int left_skip = rank - left->rank, right_skip = rank - right->rank;
    FOR (axis, rank) {
        int x = axis < left_skip ? 1 : left->dims[axis - left_skip];
        int y = axis < right_skip ? 1 : right->dims[axis - right_skip];
        CHECK(x == y || x == 1 || y == 1);
        dims[axis] = x == 1 ? y : x;
    }
    CHECK(allocate(call->out, rank, dims));
    int count = element_count(call->out);
    FOR (i, count) {
        coordinates(call->out, i, at);
        double x = left->values[flat_index(left, at + left_skip)],
               y = right->values[flat_index(right, at + right_skip)];
        call->out->values[i] = of_two(call, x, y);
    }
    return activate(call->out, integer(call, 2));
}

bool softmax(const Call *call) {
    const Operand *in = call->in[0];
    double beta = call->in[1]->values[0];
    int axis = call->count > 2 ? integer(call, 2) : -1, step = 1;
    CHECK(beta > 0 && axis >= -in->rank && axis < in->rank && allocate(call->out, in->rank, in->dims));
    axis = (axis + in->rank) % in->rank;
    for (int later = axis + 1; later < in->rank; later++) step *= in->dims[later];
    int length = in->dims[axis];
    FOR (row, element_count(in) / length) {
        int first = row / step * step * length + row % step;
        double peak = -INFINITY, total = 0, *x = in->values + first, *y = call->out->values + first;
        FOR (i, length) peak = larger(peak, x[i * step]);
        FOR (i, length) total += exp(beta * (x[i * step] - peak));
        FOR (i, length) {
            double logarithm = beta * (x[i * step] - peak) - log(total);
            y[i * step] = call->code == SOFTMAX ? exp(logarithm) : logarithm;
        }
    }
    return true;
}

bool reduce(const Call *call) {
    const Operand *in = call->in[0], *axes = call->in[1];
    Operand kept = *in, *out = call->out;
    bool is_reduced[MAX_RANK] = {false};
    CHECK(axes->rank == 1);
    FOR (i, axes->dims[0]) {
        int axis = axes->values[i];
        CHECK(axis >= -in->rank && axis < in->rank);
        axis = (axis + in->rank) % in->rank;
        is_reduced[axis] = true;
        kept.dims[axis] = 1;
    }
    int rank = 0, dims[MAX_RANK] = {1}, at[MAX_RANK], count = element_count(in), results = element_count(&kept);
    FOR (axis, in->rank)
        if (integer(call, 2) > 0 || !is_reduced[axis]) dims[rank++] = kept.dims[axis];
    CHECK(allocate(out, rank ? rank : 1, dims));
    FOR (i, results) out->values[i] = call->code == REDUCE_MAX ? -INFINITY : 0;
    FOR (i, count) {
        coordinates(in, i, at);
        double *result = &out->values[flat_index(&kept, at)];
        *result = call->code == REDUCE_MAX ? larger(*result, in->values[i]) : *result + in->values[i];
    }
    if (call->code == MEAN)
        FOR (i, results) out->values[i] /= count / results;
    return true;
}

double dot(const double *left, const double *right, int count) {
    double total = 0;
    FOR (i, count) total += left[i] * right[i];
    return total;
}

bool fully_connected(const Call *call) {
    const Operand *in = call->in[0], *weights = call->in[1], *bias = call->in[2];
    CHECK(in->rank >= 2 && weights->rank == 2 && bias->rank == 1 && bias->dims[0] == weights->dims[0]);
    int units = weights->dims[0], depth = weights->dims[1], rows = element_count(in) / depth;
    CHECK(rows * depth == element_count(in) && allocate(call->out, 2, (int[]){rows, units}));
    double bias_scale = is_quantized(in->type) ? bias->scale : 1;
    FOR (row, rows)
        FOR (unit, units) {
            double product = dot(in->values + row * depth, weights->values + unit * depth, depth);
            call->out->values[row * units + unit] = product + bias->values[unit] * bias_scale;
        }
    return activate(call->out, integer(call, 3));
}

bool batch_matmul(const Call *call) {
    const Operand *left = call->in[0], *right = call->in[1];
    int rank = left->rank, turns_left = integer(call, 2), turns_right = integer(call, 3), dims[MAX_RANK], batches = 1;
    CHECK(rank >= 2 && right->rank == rank);
    FOR (axis, rank - 2) {
        CHECK(left->dims[axis] == right->dims[axis]);
        batches *= dims[axis] = left->dims[axis];
    }
    int rows = dims[rank - 2] = left->dims[rank - 2 + turns_left], depth = left->dims[rank - 1 - turns_left];
    int columns = dims[rank - 1] = right->dims[rank - 1 - turns_right];
    CHECK(depth == right->dims[rank - 2 + turns_right] && allocate(call->out, rank, dims));
    FOR (batch, batches)
        FOR (row, rows)
            FOR (column, columns)
                FOR (k, depth) {
                    double x = left->values[batch * rows * depth + (turns_left ? k * rows + row : row * depth + k)];
                    double y = right->values[batch * depth * columns +
                                             (turns_right ? column * depth + k : k * columns + column)];
                    call->out->values[(batch * rows + row) * columns + column] += x * y;
                }
    return true;
}
