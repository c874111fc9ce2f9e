/* Compilations, executions and events. A started execution runs only when it is waited for, as late as it may. */
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stand_in.h"

typedef struct {
    Object object;
    Model *model;
    const Device *devices[2];
    int device_count;
    bool is_finished, has_failed;
} Compilation;
typedef enum { PREPARING, RUNNING, DONE } Stage;

typedef struct {
    Object object;
    Compilation *compilation;
    Stage stage;
    bool is_reusable, allows_padding, measures, has_buffers;
    int result;
    /* The model's operands, with the caller's buffers and dimensions. */
    Operand *operands;
} Execution;

typedef struct Event {
    Object object;
    Execution *execution;
    int fd, result, dependency_count;
    struct Event **dependencies;
} Event;

static int runs[OPERATION_COUNT];

/* How often the operation has run since this was last asked. */
int stand_in_take_runs(int code) {
    int count = runs[code];
    runs[code] = 0;
    return count;
}

int ANeuralNetworksCompilation_create(Model *model, Compilation **out) {
    TRY(usable(model, MODEL));
    REQUIRE(model->is_finished, BAD_STATE);
    *out = create(COMPILATION, sizeof **out);
    (*out)->model = model;
    model->object.users++;
    return NO_ERROR;
}

int ANeuralNetworksCompilation_createForDevices(Model *model, const Device *const *devices, uint32_t count,
                                                Compilation **out) {
    TRY(valid_devices(devices, count));
    TRY(ANeuralNetworksCompilation_create(model, out));
    FOR (i, count) (*out)->devices[(*out)->device_count++] = devices[i];
    return NO_ERROR;
}

static int unfinished(const Compilation *compilation) {
    TRY(usable(compilation, COMPILATION));
    return compilation->is_finished ? BAD_STATE : NO_ERROR;
}

static int finished(const Compilation *compilation) {
    TRY(usable(compilation, COMPILATION));
    return compilation->is_finished && !compilation->has_failed ? NO_ERROR : BAD_STATE;
}

int ANeuralNetworksCompilation_setPreference(Compilation *compilation, int32_t preference) {
    TRY(unfinished(compilation));
    return preference >= 0 && preference <= 2 ? NO_ERROR : BAD_DATA;
}

int ANeuralNetworksCompilation_setPriority(Compilation *compilation, int priority) {
    TRY(unfinished(compilation));
    return priority == 90 || priority == 100 || priority == 110 ? NO_ERROR : BAD_DATA;
}

int ANeuralNetworksCompilation_setCaching(Compilation *compilation, const char *directory, const uint8_t *token) {
    TRY(unfinished(compilation));
    REQUIRE(directory && token, UNEXPECTED_NULL);
    return access(directory, W_OK) ? BAD_DATA : NO_ERROR;
}

int ANeuralNetworksCompilation_finish(Compilation *compilation) {
    TRY(unfinished(compilation));
    const Model *model = compilation->model;
    compilation->is_finished = compilation->has_failed = true;
    REQUIRE(!has_fault("failed-compilation"), OP_FAILED);
    REQUIRE(constants_are_intact(model), BAD_DATA);
    FOR (i, compilation->device_count ? model->operation_count : 0)
        REQUIRE(supports(compilation->devices, compilation->device_count, model, &model->operations[i]), BAD_DATA);
    compilation->has_failed = false;
    return NO_ERROR;
}

/* The four answers differ, so that a test can tell which was asked for. */
static int preferred(const Compilation *compilation, bool is_input, uint32_t index, uint32_t *out, uint32_t answer) {
    TRY(finished(compilation));
    REQUIRE(index < (uint32_t)(is_input ? compilation->model->input_count : compilation->model->output_count),
            BAD_DATA);
    *out = answer;
    return NO_ERROR;
}

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(const Compilation *c, uint32_t index,
                                                                   uint32_t *out) {
    return preferred(c, true, index, out, 16);
}

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(const Compilation *c, uint32_t index, uint32_t *out) {
    return preferred(c, true, index, out, 32);
}

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(const Compilation *c, uint32_t index,
                                                                    uint32_t *out) {
    return preferred(c, false, index, out, 64);
}

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(const Compilation *c, uint32_t index, uint32_t *out) {
    return preferred(c, false, index, out, 128);
}

void ANeuralNetworksCompilation_free(Compilation *compilation) {
    if (destroy(compilation, COMPILATION)) compilation->model->object.users--;
}

int ANeuralNetworksExecution_create(Compilation *compilation, Execution **out) {
    TRY(finished(compilation));
    size_t size = compilation->model->operand_count * sizeof(Operand);
    *out = create(EXECUTION, sizeof **out);
    (*out)->compilation = compilation;
    (*out)->operands = memcpy(malloc(size), compilation->model->operands, size);
    compilation->object.users++;
    return NO_ERROR;
}

static int preparing(const Execution *execution) {
    TRY(usable(execution, EXECUTION));
    return execution->stage == PREPARING ? NO_ERROR : BAD_STATE;
}

static Operand *end_of(const Execution *execution, Role role, int32_t index) {
    const Model *model = execution->compilation->model;
    REQUIRE(index >= 0 && index < (role == INPUT ? model->input_count : model->output_count), NULL);
    return &execution->operands[(role == INPUT ? model->inputs : model->outputs)[index]];
}

static bool refine(Operand *operand, const OperandType *type) {
    CHECK(type->type == operand->type && type->scale == operand->scale && type->zeroPoint == operand->zero);
    CHECK(type->dimensionCount <= MAX_RANK && (!operand->rank || (uint32_t)operand->rank == type->dimensionCount));
    operand->rank = type->dimensionCount;
    FOR (axis, operand->rank) {
        CHECK(!operand->dims[axis] || (uint32_t)operand->dims[axis] == type->dimensions[axis]);
        operand->dims[axis] = type->dimensions[axis];
    }
    return true;
}

static int bind(Execution *execution, Role role, int32_t index, const OperandType *type, void *bytes, size_t length) {
    TRY(preparing(execution));
    REQUIRE(bytes || !length, UNEXPECTED_NULL);
    Operand *end = end_of(execution, role, index);
    REQUIRE(end, BAD_DATA);
    REQUIRE(!end->bytes && end->role == role, BAD_STATE);
    Operand bound = *end;
    REQUIRE(!type || refine(&bound, type), BAD_DATA);
    if (!bytes) bound.role = OMITTED;
    else if (!is_specified(&bound)) REQUIRE(role == OUTPUT, BAD_DATA);
    else REQUIRE(execution->allows_padding ? length >= byte_count(&bound) : length == byte_count(&bound), BAD_DATA);
    bound.bytes = bytes;
    bound.length = length;
    *end = bound;
    execution->has_buffers = true;
    return NO_ERROR;
}

static int bind_memory(Execution *execution, Role role, int32_t index, const OperandType *type, Memory *memory,
                       size_t offset, size_t length) {
    TRY(usable(memory, MEMORY));
    REQUIRE(offset <= memory->size && length <= memory->size - offset, BAD_DATA);
    REQUIRE(memory->protect & (role == INPUT ? PROT_READ : PROT_WRITE), BAD_DATA);
    TRY(bind(execution, role, index, type, memory->bytes + offset, length));
    end_of(execution, role, index)->memory = memory;
    memory->object.users++;
    return NO_ERROR;
}

int ANeuralNetworksExecution_setInput(Execution *e, int32_t index, const OperandType *type, const void *buffer,
                                      size_t length) {
    return bind(e, INPUT, index, type, (void *)buffer, length);
}

int ANeuralNetworksExecution_setOutput(Execution *e, int32_t index, const OperandType *type, void *buffer,
                                       size_t length) {
    return bind(e, OUTPUT, index, type, buffer, length);
}

int ANeuralNetworksExecution_setInputFromMemory(Execution *e, int32_t index, const OperandType *type, Memory *memory,
                                                size_t offset, size_t length) {
    return bind_memory(e, INPUT, index, type, memory, offset, length);
}

int ANeuralNetworksExecution_setOutputFromMemory(Execution *e, int32_t index, const OperandType *type, Memory *memory,
                                                 size_t offset, size_t length) {
    return bind_memory(e, OUTPUT, index, type, memory, offset, length);
}

int ANeuralNetworksExecution_enableInputAndOutputPadding(Execution *execution, bool enable) {
    TRY(preparing(execution));
    REQUIRE(!execution->has_buffers, BAD_STATE);
    execution->allows_padding = enable;
    return NO_ERROR;
}

int ANeuralNetworksExecution_setReusable(Execution *execution, bool reusable) {
    TRY(preparing(execution));
    execution->is_reusable = reusable;
    return NO_ERROR;
}

int ANeuralNetworksExecution_setMeasureTiming(Execution *execution, bool measure) {
    TRY(preparing(execution));
    REQUIRE(execution->compilation->device_count == 1, BAD_DATA);
    execution->measures = measure;
    return NO_ERROR;
}

static int run_operation(Execution *execution, const Operation *operation) {
    Operand *in[operation->count], *out = &execution->operands[operation->output];
    FOR (i, operation->count) {
        in[i] = &execution->operands[operation->inputs[i]];
        bool is_optional = operation->code == TRANSPOSE && i == 1;
        if (!in[i]->values && in[i]->role != OMITTED) decode(in[i]);
        REQUIRE(in[i]->values || is_optional, BAD_DATA);
    }
    REQUIRE(kernel_of(operation->code)(&(Call){operation->code, operation->count, in, out}), OP_FAILED);
    runs[operation->code]++;
    FOR (i, operation->count) {
        if (in[i]->role != CONSTANT) continue;
        free(in[i]->values);
        in[i]->values = NULL;
    }
    if (out->role == OUTPUT && has_fault("wrong-result")) out->values[0] += 1;
    round_to_type(out);
    if (out->role != OUTPUT) return NO_ERROR;
    REQUIRE(byte_count(out) <= out->length, OUTPUT_INSUFFICIENT_SIZE);
    encode(out);
    return NO_ERROR;
}

static int begin(Execution *execution) {
    TRY(usable(execution, EXECUTION));
    REQUIRE(execution->stage == PREPARING || (execution->stage == DONE && execution->is_reusable), BAD_STATE);
    FOR (i, execution->compilation->model->operand_count) {
        Operand *operand = &execution->operands[i];
        REQUIRE(operand->bytes || (operand->role != INPUT && operand->role != OUTPUT), BAD_DATA);
        if (operand->role == INPUT) operand->sum = checksum(operand->bytes, operand->length);
    }
    execution->stage = RUNNING;
    return NO_ERROR;
}

static int complete(Execution *execution) {
    const Model *model = execution->compilation->model;
    if (has_fault("abort")) abort();
    FOR (i, model->operand_count) {
        const Operand *operand = &execution->operands[i];
        if (operand->role == INPUT && operand->sum != checksum(operand->bytes, operand->length))
            violation("an input's buffer was changed or freed during an execution");
    }
    int result = has_fault("dead-device") ? DEAD_OBJECT : constants_are_intact(model) ? NO_ERROR : BAD_DATA;
    FOR (i, model->operation_count)
        if (!result) result = run_operation(execution, &model->operations[model->run_order[i]]);
    FOR (i, model->operand_count) {
        free(execution->operands[i].values);
        execution->operands[i].values = NULL;
    }
    execution->stage = DONE;
    return execution->result = result;
}

int ANeuralNetworksExecution_compute(Execution *execution) {
    TRY(begin(execution));
    return complete(execution);
}

static int finished_output(const Execution *execution, int32_t index, const Operand **output) {
    TRY(usable(execution, EXECUTION));
    REQUIRE(execution->stage == DONE && (!execution->result || execution->result == OUTPUT_INSUFFICIENT_SIZE),
            BAD_STATE);
    *output = end_of(execution, OUTPUT, index);
    return *output ? NO_ERROR : BAD_DATA;
}

int ANeuralNetworksExecution_getOutputOperandRank(Execution *execution, int32_t index, uint32_t *rank) {
    const Operand *output;
    TRY(finished_output(execution, index, &output));
    *rank = output->rank;
    return execution->result;
}

int ANeuralNetworksExecution_getOutputOperandDimensions(Execution *execution, int32_t index, uint32_t *dimensions) {
    const Operand *output;
    TRY(finished_output(execution, index, &output));
    REQUIRE(output->rank, BAD_DATA);
    FOR (axis, output->rank) dimensions[axis] = output->dims[axis];
    return execution->result;
}

/* A made-up time, which needs more than 32 bits. */
int ANeuralNetworksExecution_getDuration(const Execution *execution, int32_t code, uint64_t *duration) {
    TRY(usable(execution, EXECUTION));
    REQUIRE(execution->stage == DONE, BAD_STATE);
    REQUIRE(code >= 0 && code <= 3, BAD_DATA);
    *duration = execution->measures ? UINT64_C(5000000000) + code : UINT64_MAX;
    return NO_ERROR;
}

void ANeuralNetworksExecution_free(Execution *execution) {
    if (!destroy(execution, EXECUTION)) return;
    FOR (i, execution->compilation->model->operand_count) {
        const Operand *operand = &execution->operands[i];
        if (operand->memory && operand->role != CONSTANT) operand->memory->object.users--;
    }
    free(execution->operands);
    execution->compilation->object.users--;
}

int ANeuralNetworksExecution_startComputeWithDependencies(Execution *execution, Event *const *dependencies,
                                                          uint32_t count, uint64_t duration, Event **out) {
    TRY(usable(execution, EXECUTION));
    REQUIRE(out && (dependencies || !count), UNEXPECTED_NULL);
    REQUIRE(!duration || execution->compilation->device_count == 1, BAD_DATA);
    FOR (i, count) TRY(usable(dependencies[i], EVENT));
    TRY(begin(execution));
    *out = create(EVENT, sizeof **out);
    **out = (Event){(*out)->object, execution, -1, NO_ERROR, count, calloc(count + 1, sizeof(Event *))};
    FOR (i, count) (*out)->dependencies[i] = dependencies[i];
    execution->object.users++;
    return NO_ERROR;
}

int ANeuralNetworksExecution_startCompute(Execution *execution, Event **out) {
    return ANeuralNetworksExecution_startComputeWithDependencies(execution, NULL, 0, 0, out);
}

/* A fence is signalled when its descriptor is readable, so a pipe can play one. */
int ANeuralNetworksEvent_createFromSyncFenceFd(int fd, Event **out) {
    REQUIRE(fd >= 0 && (fd = dup(fd)) >= 0, BAD_DATA);
    *out = create(EVENT, sizeof **out);
    (*out)->fd = fd;
    return NO_ERROR;
}

int ANeuralNetworksEvent_getSyncFenceFd(const Event *event, int *fd) {
    TRY(usable(event, EVENT));
    *fd = event->fd < 0 ? -1 : dup(event->fd);
    return *fd < 0 ? BAD_DATA : NO_ERROR;
}

int ANeuralNetworksEvent_wait(Event *event) {
    TRY(usable(event, EVENT));
    if (event->fd >= 0) return poll(&(struct pollfd){event->fd, POLLIN, 0}, 1, 1000) == 1 ? NO_ERROR : OP_FAILED;
    if (!event->execution) return event->result;
    FOR (i, event->dependency_count)
        if (ANeuralNetworksEvent_wait(event->dependencies[i])) event->result = OP_FAILED;
    if (!event->result) event->result = complete(event->execution);
    event->execution->object.users--;
    event->execution = NULL;
    return event->result;
}

void ANeuralNetworksEvent_free(Event *event) {
    if (!destroy(event, EVENT)) return;
    if (event->execution) violation("an event was freed before its execution was waited for");
    if (event->fd >= 0) close(event->fd);
    free(event->dependencies);
}
