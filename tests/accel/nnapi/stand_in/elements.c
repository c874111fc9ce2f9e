/* Operands' sizes, and the way between their bytes and real numbers. */
#include "stand_in.h"

bool is_scalar(int type) { return type <= UINT32 || type == BOOL || type == FLOAT16; }
bool is_quantized(int type) { return type == QUANT8_ASYMM || type == QUANT8_SIGNED; }
bool is_specified(const Operand *operand) {
    return is_scalar(operand->type) || (operand->rank && element_count(operand));
}

int element_count(const Operand *operand) {
    int count = 1;
    FOR (axis, operand->rank) count *= operand->dims[axis];
    return count;
}

size_t byte_count(const Operand *operand) {
    static const size_t sizes[TYPE_COUNT] = {4, 4, 4, 4, 4, 1, 1, 2, 2, 1, 2, 1, 2, 1, 1};
    return sizes[operand->type] * element_count(operand);
}

int integer(const Call *call, int index) { return index < call->count ? (int)call->in[index]->values[0] : 0; }

bool allocate(Operand *out, int rank, const int *dims) {
    CHECK(!out->rank || out->rank == rank);
    FOR (axis, rank) {
        CHECK(dims[axis] > 0 && (!out->dims[axis] || out->dims[axis] == dims[axis]));
        out->dims[axis] = dims[axis];
    }
    out->rank = rank;
    out->values = calloc(element_count(out), sizeof(double));
    return true;
}

void coordinates(const Operand *tensor, int flat, int *at) {
    for (int axis = tensor->rank - 1; axis >= 0; flat /= tensor->dims[axis--]) at[axis] = flat % tensor->dims[axis];
}

/* Along an axis of size 1, any coordinate is the first. */
int flat_index(const Operand *tensor, const int *at) {
    int flat = 0;
    FOR (axis, tensor->rank) flat = flat * tensor->dims[axis] + (tensor->dims[axis] > 1 ? at[axis] : 0);
    return flat;
}

static double stored(const Operand *operand, int i) {
    switch (operand->type) {
    case FLOAT32:
    case TENSOR_FLOAT32: return ((float *)operand->bytes)[i];
    case INT32:
    case TENSOR_INT32: return ((int32_t *)operand->bytes)[i];
    case BOOL:
    case QUANT8_ASYMM: return ((uint8_t *)operand->bytes)[i];
    default: return ((int8_t *)operand->bytes)[i];
    }
}

/* A TENSOR_INT32 stays whole: its scale matters only where it is a bias. */
void decode(Operand *operand) {
    int count = element_count(operand), at[MAX_RANK];
    double scale = is_quantized(operand->type) || operand->type == QUANT8_SYMM ? operand->scale : 1;
    operand->values = malloc(count * sizeof(double));
    FOR (i, count) {
        if (operand->channel_scales) {
            coordinates(operand, i, at);
            scale = operand->channel_scales[at[operand->channel_dim]];
        }
        operand->values[i] = (stored(operand, i) - operand->zero) * scale;
    }
}

static int quantized(const Operand *operand, double value) {
    int low = operand->type == QUANT8_SIGNED ? -128 : 0;
    return (int)fmin(fmax(round(value / operand->scale) + operand->zero, low), low + 255);
}

void round_to_type(Operand *operand) {
    int count = element_count(operand);
    bool is_bytes = is_quantized(operand->type);
    FOR (i, count) {
        double *value = &operand->values[i];
        if (is_bytes) *value = (quantized(operand, *value) - operand->zero) * (double)operand->scale;
        else *value = operand->type == TENSOR_INT32 ? floor(*value) : (float)*value;
    }
}

void encode(const Operand *operand) {
    int count = element_count(operand);
    FOR (i, count) {
        if (operand->type == TENSOR_FLOAT32) ((float *)operand->bytes)[i] = (float)operand->values[i];
        else if (operand->type == TENSOR_INT32) ((int32_t *)operand->bytes)[i] = (int32_t)operand->values[i];
        else ((uint8_t *)operand->bytes)[i] = (uint8_t)quantized(operand, operand->values[i]);
    }
}
