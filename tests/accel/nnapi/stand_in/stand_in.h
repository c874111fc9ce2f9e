/* A stand-in for libneuralnetworks.so: it enforces NNAPI's rules, and computes in plain loops over doubles.
 *
 * It reads these variables at each call:
 *   STAND_IN_FAULT        reference-only, failed-compilation, dead-device, wrong-result or abort
 *   STAND_IN_LEVEL        the accelerator's feature level
 *   STAND_IN_UNSUPPORTED  the code of an operation that the accelerator lacks
 */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    NO_ERROR,
    UNEXPECTED_NULL = 3,
    BAD_DATA,
    OP_FAILED,
    BAD_STATE,
    UNMAPPABLE,
    OUTPUT_INSUFFICIENT_SIZE,
    DEAD_OBJECT = 14
};
enum {
    FLOAT32,
    INT32,
    UINT32,
    TENSOR_FLOAT32,
    TENSOR_INT32,
    QUANT8_ASYMM,
    BOOL,
    QUANT16_SYMM,
    TENSOR_FLOAT16,
    TENSOR_BOOL8,
    FLOAT16,
    PER_CHANNEL,
    QUANT16_ASYMM,
    QUANT8_SYMM,
    QUANT8_SIGNED,
    TYPE_COUNT
};
enum {
    ADD,
    AVERAGE_POOL_2D,
    CONCATENATION,
    CONV_2D,
    DEPTHWISE_CONV_2D,
    DEQUANTIZE = 6,
    FULLY_CONNECTED = 9,
    LOGISTIC = 14,
    MAX_POOL_2D = 17,
    MUL,
    RELU,
    RELU1,
    RELU6,
    RESHAPE,
    RESIZE_BILINEAR,
    SOFTMAX = 25,
    TANH = 28,
    DIV = 30,
    MEAN,
    PAD,
    STRIDED_SLICE = 35,
    SUB,
    TRANSPOSE,
    ABS,
    EXP = 49,
    GROUPED_CONV_2D = 55,
    LOG = 60,
    LOG_SOFTMAX = 64,
    MAXIMUM,
    MINIMUM,
    NEG,
    PAD_V2 = 69,
    POW,
    PRELU,
    QUANTIZE,
    REDUCE_MAX = 77,
    REDUCE_SUM = 80,
    RSQRT = 83,
    SQRT = 88,
    TRANSPOSE_CONV_2D = 91,
    RESIZE_NEAREST_NEIGHBOR = 94,
    ELU = 98,
    HARD_SWISH,
    BATCH_MATMUL = 102,
    OPERATION_COUNT = 106
};
enum { MAX_RANK = 6, IMMEDIATE_BYTES = 128 };

#define REQUIRE(condition, result)                                                                                     \
    do {                                                                                                               \
        if (!(condition)) return result;                                                                               \
    } while (0)
#define CHECK(condition) REQUIRE(condition, false)
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        int result_ = (call);                                                                                          \
        if (result_) return result_;                                                                                   \
    } while (0)
#define FOR(i, count) for (int i = 0; i < (int)(count); i++)

/* Objects. A freed one stays allocated, so that a later use is counted instead of crashing. */

typedef enum { FREED, MEMORY, MODEL, COMPILATION, EXECUTION, EVENT } Kind;
typedef struct {
    Kind kind;
    int users;
} Object;

void *create(Kind kind, size_t size);
int usable(const void *object, Kind kind);
bool destroy(void *object, Kind kind);
void violation(const char *what);
bool has_fault(const char *name);
uint32_t checksum(const void *bytes, size_t length);

typedef struct {
    const char *name;
    int32_t type;
} Device;
typedef struct {
    Object object;
    char *bytes;
    size_t size;
    int protect;
    bool is_mapped;
} Memory;

int64_t level_of(const Device *device);
int valid_devices(const Device *const *devices, uint32_t count);

/* Models. */

typedef struct {
    int32_t type;
    uint32_t dimensionCount;
    const uint32_t *dimensions;
    float scale;
    int32_t zeroPoint;
} OperandType;
typedef struct {
    uint32_t channelDim, scaleCount;
    const float *scales;
} ChannelParams;
typedef enum { TEMPORARY, CONSTANT, OMITTED, INPUT, OUTPUT } Role;

typedef struct {
    int type, rank, dims[MAX_RANK], zero, channel_dim;
    float scale, *channel_scales;
    Role role;
    /* The caller's own bytes, unless there were few enough to copy. */
    void *bytes;
    size_t length;
    bool is_copy;
    uint32_t sum;
    Memory *memory;
    /* While an execution runs: the real numbers that the elements stand for. */
    double *values;
} Operand;

typedef struct {
    int code, count;
    uint32_t *inputs, output;
} Operation;

typedef struct {
    Object object;
    bool is_finished, is_invalid;
    int operand_count, operation_count, input_count, output_count;
    Operand *operands;
    Operation *operations;
    uint32_t *inputs, *outputs;
    int *run_order;
} Model;

bool is_scalar(int type);
bool is_quantized(int type);
bool is_specified(const Operand *operand);
int element_count(const Operand *operand);
size_t byte_count(const Operand *operand);
bool constants_are_intact(const Model *model);
bool supports(const Device *const *devices, int count, const Model *model, const Operation *operation);

/* Operations. A kernel gives `out` its shape and values, or returns false for operands that do not fit. */

typedef struct {
    int code, count;
    Operand **in, *out;
} Call;
typedef bool Kernel(const Call *call);

Kernel unary, binary, softmax, reduce, fully_connected, batch_matmul;
Kernel reshape, transpose, strided_slice, concatenate, pad;
Kernel convolve, transpose_convolve, pool, resize;

bool is_valid_operation(const Model *model, const Operation *operation);
int64_t level_needed(const Model *model, const Operation *operation);
Kernel *kernel_of(int code);

int integer(const Call *call, int index);
bool allocate(Operand *out, int rank, const int *dims);
bool activate(Operand *out, int fuse);
void coordinates(const Operand *tensor, int flat, int *at);
int flat_index(const Operand *tensor, const int *at);
double dot(const double *left, const double *right, int count);

void decode(Operand *operand);
void round_to_type(Operand *operand);
void encode(const Operand *operand);
