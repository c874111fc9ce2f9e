/* Operations that only move elements. */
#include "stand_in.h"

static bool is_vector(const Operand *operand, int length) { return operand->rank == 1 && operand->dims[0] == length; }

bool reshape(const Call *call) {
    const Operand *in = call->in[0], *shape = call->in[1];
    int rank = shape->dims[0], dims[MAX_RANK], known = 1, count = element_count(in);
    CHECK(shape->rank == 1 && rank <= 4);
    FOR (axis, rank) known *= shape->values[axis] == -1 ? 1 : shape->values[axis];
    CHECK(known > 0);
    FOR (axis, rank) dims[axis] = shape->values[axis] == -1 ? count / known : shape->values[axis];
    CHECK(allocate(call->out, rank, dims) && element_count(call->out) == count);
    memcpy(call->out->values, in->values, count * sizeof(double));
    return true;
}

bool transpose(const Call *call) {
    const Operand *in = call->in[0], *given = call->in[1];
    int axes[MAX_RANK], dims[MAX_RANK], to[MAX_RANK], from[MAX_RANK], seen = 0, count = element_count(in);
    CHECK(given->values ? is_vector(given, in->rank) : in->rank == 2);
    FOR (axis, in->rank) {
        axes[axis] = given->values ? given->values[axis] : 1 - axis;
        CHECK(axes[axis] >= 0 && axes[axis] < in->rank && !(seen >> axes[axis] & 1));
        seen |= 1 << axes[axis];
        dims[axis] = in->dims[axes[axis]];
    }
    CHECK(allocate(call->out, in->rank, dims));
    FOR (i, count) {
        coordinates(call->out, i, to);
        FOR (axis, in->rank) from[axes[axis]] = to[axis];
        call->out->values[i] = in->values[flat_index(in, from)];
    }
    return true;
}

static int position(int index, int size, int step) {
    int low = step > 0 ? 0 : -1, high = size + low;
    index += index < 0 ? size : 0;
    return index < low ? low : index > high ? high : index;
}

bool strided_slice(const Call *call) {
    const Operand *in = call->in[0];
    Operand whole = *in;
    int starts[MAX_RANK], steps[MAX_RANK], dims[MAX_RANK] = {1}, at[MAX_RANK], rank = 0;
    FOR (i, 3) CHECK(is_vector(call->in[1 + i], in->rank));
    FOR (axis, in->rank) {
        int size = in->dims[axis], step = steps[axis] = call->in[3]->values[axis];
        CHECK(step);
        int start = position(call->in[1]->values[axis], size, step),
            end = position(call->in[2]->values[axis], size, step);
        if (integer(call, 4) >> axis & 1) start = step > 0 ? 0 : size - 1;
        if (integer(call, 5) >> axis & 1) end = step > 0 ? size : -1;
        starts[axis] = start;
        whole.dims[axis] = ceil((double)(end - start) / step);
        if (integer(call, 6) >> axis & 1) CHECK(whole.dims[axis] == 1);
        else dims[rank++] = whole.dims[axis];
    }
    CHECK(allocate(call->out, rank ? rank : 1, dims));
    FOR (i, element_count(&whole)) {
        coordinates(&whole, i, at);
        FOR (axis, in->rank) at[axis] = starts[axis] + at[axis] * steps[axis];
        call->out->values[i] = in->values[flat_index(in, at)];
    }
    return true;
}

static void place(const Operand *part, Operand *out, const int *corner) {
    int at[MAX_RANK];
    FOR (i, element_count(part)) {
        coordinates(part, i, at);
        FOR (axis, part->rank) at[axis] += corner[axis];
        out->values[flat_index(out, at)] = part->values[i];
    }
}

bool concatenate(const Call *call) {
    int parts = call->count - 1, along = integer(call, parts), rank = call->in[0]->rank;
    int dims[MAX_RANK] = {0}, corner[MAX_RANK] = {0};
    CHECK(along >= 0 && along < rank);
    FOR (i, parts)
        FOR (axis, rank) {
            CHECK(call->in[i]->rank == rank && (axis == along || call->in[i]->dims[axis] == call->in[0]->dims[axis]));
            dims[axis] = call->in[i]->dims[axis] + (axis == along ? dims[axis] : 0);
        }
    CHECK(allocate(call->out, rank, dims));
    FOR (i, parts) {
        place(call->in[i], call->out, corner);
        corner[along] += call->in[i]->dims[along];
    }
    return true;
}

bool pad(const Call *call) {
    const Operand *in = call->in[0], *amounts = call->in[1];
    int dims[MAX_RANK], corner[MAX_RANK];
    CHECK(amounts->rank == 2 && amounts->dims[0] == in->rank && amounts->dims[1] == 2);
    FOR (axis, in->rank) {
        int before = corner[axis] = amounts->values[2 * axis], after = amounts->values[2 * axis + 1];
        CHECK(before >= 0 && after >= 0);
        dims[axis] = before + in->dims[axis] + after;
    }
    CHECK(allocate(call->out, in->rank, dims));
    double fill = call->code == PAD_V2 ? call->in[2]->values[0] : 0;
    if (call->code == PAD_V2 && is_quantized(in->type)) fill = (fill - in->zero) * in->scale;
    FOR (i, element_count(call->out)) call->out->values[i] = fill;
    place(in, call->out, corner);
    return true;
}
