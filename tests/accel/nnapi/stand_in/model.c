/* Building a model. */
#include "stand_in.h"

static int changeable(const Model *model) {
    TRY(usable(model, MODEL));
    return model->is_finished || model->is_invalid ? BAD_STATE : NO_ERROR;
}

static int operand_at(Model *model, int32_t index, Operand **operand) {
    TRY(changeable(model));
    REQUIRE(index >= 0 && index < model->operand_count, BAD_DATA);
    *operand = &model->operands[index];
    return NO_ERROR;
}

static void *copy_of(const void *bytes, size_t length) { return length ? memcpy(malloc(length), bytes, length) : NULL; }

static bool are_operands(const Model *model, uint32_t count, const uint32_t *indices) {
    CHECK(!count == !indices);
    FOR (i, count) CHECK(indices[i] < (uint32_t)model->operand_count);
    return true;
}

static bool is_valid_type(const OperandType *type) {
    CHECK(type->type >= 0 && type->type < TYPE_COUNT && type->dimensionCount <= MAX_RANK);
    CHECK(!type->dimensionCount == !type->dimensions && !(is_scalar(type->type) && type->dimensionCount));
    switch (type->type) {
    case QUANT8_ASYMM: return type->scale > 0 && type->zeroPoint >= 0 && type->zeroPoint <= 255;
    case QUANT8_SIGNED: return type->scale > 0 && type->zeroPoint >= -128 && type->zeroPoint <= 127;
    case QUANT16_ASYMM: return type->scale > 0 && type->zeroPoint >= 0 && type->zeroPoint <= 65535;
    case QUANT8_SYMM:
    case QUANT16_SYMM: return type->scale > 0 && !type->zeroPoint;
    case TENSOR_INT32: return type->scale >= 0 && !type->zeroPoint;
    default: return !type->scale && !type->zeroPoint;
    }
}

int ANeuralNetworksModel_create(Model **model) {
    REQUIRE(model, UNEXPECTED_NULL);
    *model = create(MODEL, sizeof **model);
    return NO_ERROR;
}

int ANeuralNetworksModel_addOperand(Model *model, const OperandType *type) {
    TRY(changeable(model));
    REQUIRE(type, UNEXPECTED_NULL);
    REQUIRE(is_valid_type(type), BAD_DATA);
    Operand operand = {.type = type->type, .rank = type->dimensionCount, .scale = type->scale, .zero = type->zeroPoint};
    FOR (axis, operand.rank) operand.dims[axis] = type->dimensions[axis];
    model->operands = realloc(model->operands, (model->operand_count + 1) * sizeof operand);
    model->operands[model->operand_count++] = operand;
    return NO_ERROR;
}

int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(Model *model, int32_t index, const ChannelParams *params) {
    Operand *operand;
    TRY(operand_at(model, index, &operand));
    REQUIRE(params, UNEXPECTED_NULL);
    REQUIRE(operand->type == PER_CHANNEL && params->channelDim < (uint32_t)operand->rank, BAD_DATA);
    REQUIRE(params->scales && params->scaleCount == (uint32_t)operand->dims[params->channelDim], BAD_DATA);
    FOR (i, params->scaleCount) REQUIRE(params->scales[i] > 0, BAD_DATA);
    operand->channel_dim = params->channelDim;
    operand->channel_scales = copy_of(params->scales, params->scaleCount * sizeof(float));
    return NO_ERROR;
}

static int set_constant(Operand *operand, const void *bytes, size_t length, bool copies) {
    REQUIRE(is_specified(operand) && length == byte_count(operand), BAD_DATA);
    operand->role = CONSTANT;
    operand->is_copy = copies;
    operand->bytes = copies ? copy_of(bytes, length) : (void *)bytes;
    operand->length = length;
    operand->sum = checksum(bytes, length);
    return NO_ERROR;
}

int ANeuralNetworksModel_setOperandValue(Model *model, int32_t index, const void *buffer, size_t length) {
    Operand *operand;
    TRY(operand_at(model, index, &operand));
    if (buffer) return set_constant(operand, buffer, length, length <= IMMEDIATE_BYTES);
    REQUIRE(!length, UNEXPECTED_NULL);
    operand->role = OMITTED;
    return NO_ERROR;
}

int ANeuralNetworksModel_setOperandValueFromMemory(Model *model, int32_t index, Memory *memory, size_t offset,
                                                   size_t length) {
    Operand *operand;
    TRY(operand_at(model, index, &operand));
    TRY(usable(memory, MEMORY));
    REQUIRE(offset <= memory->size && length <= memory->size - offset, BAD_DATA);
    TRY(set_constant(operand, memory->bytes + offset, length, false));
    operand->memory = memory;
    memory->object.users++;
    return NO_ERROR;
}

bool constants_are_intact(const Model *model) {
    FOR (i, model->operand_count) {
        const Operand *operand = &model->operands[i];
        if (operand->role == CONSTANT && operand->sum != checksum(operand->bytes, operand->length)) {
            violation("a constant's buffer was changed or freed");
            return false;
        }
    }
    return true;
}

int ANeuralNetworksModel_addOperation(Model *model, int32_t code, uint32_t input_count, const uint32_t *inputs,
                                      uint32_t output_count, const uint32_t *outputs) {
    TRY(changeable(model));
    REQUIRE(inputs && outputs, UNEXPECTED_NULL);
    REQUIRE(output_count == 1 && are_operands(model, input_count, inputs) && are_operands(model, 1, outputs), BAD_DATA);
    Operation operation = {code, input_count, (uint32_t *)inputs, outputs[0]};
    REQUIRE(is_valid_operation(model, &operation), BAD_DATA);
    operation.inputs = copy_of(inputs, input_count * sizeof *inputs);
    model->operations = realloc(model->operations, (model->operation_count + 1) * sizeof operation);
    model->operations[model->operation_count++] = operation;
    return NO_ERROR;
}

static bool give_role(Model *model, uint32_t count, const uint32_t *indices, Role role) {
    CHECK(are_operands(model, count, indices));
    FOR (i, count) {
        CHECK(model->operands[indices[i]].role == TEMPORARY);
        model->operands[indices[i]].role = role;
    }
    return true;
}

int ANeuralNetworksModel_identifyInputsAndOutputs(Model *model, uint32_t input_count, const uint32_t *inputs,
                                                  uint32_t output_count, const uint32_t *outputs) {
    TRY(changeable(model));
    REQUIRE(inputs && outputs, UNEXPECTED_NULL);
    REQUIRE(give_role(model, input_count, inputs, INPUT) && give_role(model, output_count, outputs, OUTPUT), BAD_DATA);
    model->input_count = input_count;
    model->inputs = copy_of(inputs, input_count * sizeof *inputs);
    model->output_count = output_count;
    model->outputs = copy_of(outputs, output_count * sizeof *outputs);
    return NO_ERROR;
}

int ANeuralNetworksModel_relaxComputationFloat32toFloat16(Model *model, bool allow) {
    (void)allow;
    return changeable(model);
}

/* Finds an order to run in, in which each temporary and output is written once and each input is read. */
static bool is_sound(Model *model) {
    CHECK(model->input_count && model->output_count);
    bool known[model->operand_count], read[model->operand_count];
    FOR (i, model->operand_count) {
        const Operand *operand = &model->operands[i];
        CHECK(operand->type != PER_CHANNEL || operand->channel_scales);
        known[i] = operand->role != TEMPORARY && operand->role != OUTPUT;
        read[i] = false;
    }
    int placed = 0;
    model->run_order = calloc(model->operation_count + 1, sizeof(int));
    for (int before = -1; before < placed;) {
        before = placed;
        FOR (i, model->operation_count) {
            const Operation *operation = &model->operations[i];
            bool is_ready = !known[operation->output];
            FOR (j, operation->count) {
                is_ready &= known[operation->inputs[j]];
                read[operation->inputs[j]] = true;
            }
            if (!is_ready) continue;
            CHECK(is_valid_operation(model, operation));
            known[operation->output] = true;
            model->run_order[placed++] = i;
        }
    }
    FOR (i, model->operand_count) CHECK(known[i] && (read[i] || model->operands[i].role != INPUT));
    return placed == model->operation_count;
}

int ANeuralNetworksModel_finish(Model *model) {
    TRY(changeable(model));
    model->is_finished = is_sound(model) && constants_are_intact(model);
    model->is_invalid = !model->is_finished;
    return model->is_finished ? NO_ERROR : BAD_DATA;
}

int ANeuralNetworksModel_getSupportedOperationsForDevices(const Model *model, const Device *const *devices,
                                                          uint32_t count, bool *supported) {
    TRY(usable(model, MODEL));
    TRY(valid_devices(devices, count));
    REQUIRE(model->is_finished, BAD_STATE);
    FOR (i, model->operation_count) supported[i] = supports(devices, count, model, &model->operations[i]);
    return NO_ERROR;
}

void ANeuralNetworksModel_free(Model *model) {
    if (!destroy(model, MODEL)) return;
    FOR (i, model->operand_count) {
        Operand *operand = &model->operands[i];
        if (operand->is_copy) free(operand->bytes);
        if (operand->memory) operand->memory->object.users--;
        free(operand->channel_scales);
    }
    FOR (i, model->operation_count) free(model->operations[i].inputs);
    void *arrays[] = {model->operands, model->operations, model->inputs, model->outputs, model->run_order};
    FOR (i, 5) free(arrays[i]);
}
