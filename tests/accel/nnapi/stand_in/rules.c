/* Which operands each operation takes, and the feature level that it then needs. */
#include "stand_in.h"

/* `types` are those of the first operand: f floats, q bytes, i integers, s symmetric bytes.
 * `forms` are the lists of operands: T a tensor of that type, W weights, S a bias, V a tensor of integers,
 * I, F and B an integer, float and bool scalar, and P a float scalar for floats or an integer for bytes. */
typedef struct {
    Kernel *kernel;
    const char *types, *forms;
    int flags;
} Rule;
enum { KEEPS_SCALE = 1, ANY_RANK = 2 };

#define POOL_FORMS "TIIIIII TIIIIIIB TIIIIIIIII TIIIIIIIIIB"

static const Rule RULES[OPERATION_COUNT] = {
    [ABS] = {unary, "fi", "T", ANY_RANK},
    [ADD] = {binary, "fqi", "TTI", 0},
    [AVERAGE_POOL_2D] = {pool, "fq", POOL_FORMS, KEEPS_SCALE},
    [BATCH_MATMUL] = {batch_matmul, "fqi", "TTBB", 0},
    [CONCATENATION] = {concatenate, "fq", NULL, 0},
    [CONV_2D] = {convolve, "fq", "TWSIIII TWSIIIIB TWSIIIIBII TWSIIIIIII TWSIIIIIIIB TWSIIIIIIIBII", 0},
    [DEPTHWISE_CONV_2D] = {convolve, "fq", "TWSIIIII TWSIIIIIB TWSIIIIIBII TWSIIIIIIII TWSIIIIIIIIB TWSIIIIIIIIBII", 0},
    [DEQUANTIZE] = {unary, "qs", "T", 0},
    [DIV] = {binary, "fi", "TTI", 0},
    [ELU] = {unary, "f", "TF", ANY_RANK},
    [EXP] = {unary, "f", "T", ANY_RANK},
    [FULLY_CONNECTED] = {fully_connected, "fq", "TTSI", 0},
    [GROUPED_CONV_2D] = {convolve, "fq", "TWSIIIIIB TWSIIIIIIIIB", 0},
    [HARD_SWISH] = {unary, "fq", "T", ANY_RANK},
    [LOG] = {unary, "f", "T", ANY_RANK},
    [LOGISTIC] = {unary, "fq", "T", 0},
    [LOG_SOFTMAX] = {softmax, "f", "TFI", ANY_RANK},
    [MAXIMUM] = {binary, "fqi", "TT", ANY_RANK},
    [MAX_POOL_2D] = {pool, "fq", POOL_FORMS, KEEPS_SCALE},
    [MEAN] = {reduce, "fq", "TVI", KEEPS_SCALE},
    [MINIMUM] = {binary, "fqi", "TT", ANY_RANK},
    [MUL] = {binary, "fqi", "TTI", 0},
    [NEG] = {unary, "fi", "T", ANY_RANK},
    [PAD] = {pad, "fq", "TV", KEEPS_SCALE},
    [PAD_V2] = {pad, "fq", "TVP", KEEPS_SCALE},
    [POW] = {binary, "f", "TT", ANY_RANK},
    [PRELU] = {binary, "fq", "TT", ANY_RANK},
    [QUANTIZE] = {unary, "f", "T", ANY_RANK},
    [REDUCE_MAX] = {reduce, "fq", "TVB", KEEPS_SCALE},
    [REDUCE_SUM] = {reduce, "f", "TVB", 0},
    [RELU] = {unary, "fq", "T", KEEPS_SCALE},
    [RELU1] = {unary, "fq", "T", KEEPS_SCALE},
    [RELU6] = {unary, "fq", "T", KEEPS_SCALE},
    [RESHAPE] = {reshape, "fqi", "TV", KEEPS_SCALE},
    [RESIZE_BILINEAR] = {resize, "fq", "TII TIIB TIIBB TIIBBB TFF TFFB TFFBB TFFBBB", KEEPS_SCALE},
    [RESIZE_NEAREST_NEIGHBOR] = {resize, "fq", "TIIB TIIBB TIIBBB TFFB TFFBB TFFBBB", KEEPS_SCALE},
    [RSQRT] = {unary, "fq", "T", ANY_RANK},
    [SOFTMAX] = {softmax, "fq", "TF TFI", 0},
    [SQRT] = {unary, "f", "T", ANY_RANK},
    [STRIDED_SLICE] = {strided_slice, "fq", "TVVVIII", KEEPS_SCALE},
    [SUB] = {binary, "fqi", "TTI", 0},
    [TANH] = {unary, "fq", "T", 0},
    [TRANSPOSE] = {transpose, "fq", "TV", KEEPS_SCALE},
    [TRANSPOSE_CONV_2D] = {transpose_convolve, "fq", "TWSVIIIIB TWSIIIIIIIB", 0},
};

Kernel *kernel_of(int code) { return code >= 0 && code < OPERATION_COUNT ? RULES[code].kernel : NULL; }

static char letter_of(int type) {
    if (is_quantized(type)) return 'q';
    if (type == QUANT8_SYMM || type == PER_CHANNEL) return 's';
    return type == TENSOR_FLOAT32 ? 'f' : type == TENSOR_INT32 ? 'i' : '?';
}

static bool is_bias(const Operand *bias, const Operand *input, const Operand *weights) {
    if (!is_quantized(input->type)) return bias->type == input->type;
    double product = (double)input->scale * weights->scale;
    return bias->type == TENSOR_INT32 && fabs(bias->scale - product) <= 1e-6 * product;
}

static bool fits(char letter, const Operand *const *in, int index, int code) {
    int type = in[index]->type, first = in[0]->type;
    switch (letter) {
    case 'T': return type == first;
    case 'W':
        if (type != PER_CHANNEL) return type == first;
        return is_quantized(first) && in[index]->channel_dim == (code == DEPTHWISE_CONV_2D ? 3 : 0);
    case 'S': return is_bias(in[index], in[0], in[1]);
    case 'V': return type == TENSOR_INT32;
    case 'I': return type == INT32;
    case 'F': return type == FLOAT32;
    case 'B': return type == BOOL;
    case 'P': return type == (is_quantized(first) ? INT32 : FLOAT32);
    default: return false;
    }
}

static bool has_a_form(const Operation *operation, const Operand *const *in) {
    int count = operation->count;
    if (operation->code == CONCATENATION) {
        FOR (i, count) CHECK(fits(i + 1 < count ? 'T' : 'I', in, i, CONCATENATION));
        return count >= 2;
    }
    for (const char *form = RULES[operation->code].forms; *form; form += *form == ' ') {
        int length = strcspn(form, " ");
        bool matches = length == count;
        FOR (i, count) matches = matches && fits(form[i], in, i, operation->code);
        if (matches) return true;
        form += length;
    }
    return false;
}

static bool is_valid_output(int code, const Operand *const *in, const Operand *out) {
    if (code == QUANTIZE) return is_quantized(out->type);
    if (code == DEQUANTIZE) return out->type == TENSOR_FLOAT32;
    CHECK(out->type == in[0]->type);
    if (!is_quantized(out->type)) return true;
    int lowest = out->type == QUANT8_SIGNED ? -128 : 0;
    if (code == SOFTMAX || code == LOGISTIC) return out->scale == 1.f / 256 && out->zero == lowest;
    if (code == TANH) return out->scale == 1.f / 128 && out->zero == lowest + 128;
    if (code == MUL) return out->scale > in[0]->scale * in[1]->scale;
    return !(RULES[code].flags & KEEPS_SCALE) || (out->scale == in[0]->scale && out->zero == in[0]->zero);
}

bool is_valid_operation(const Model *model, const Operation *operation) {
    CHECK(kernel_of(operation->code) && operation->count);
    const Rule *rule = &RULES[operation->code];
    const Operand *in[operation->count], *out = &model->operands[operation->output];
    FOR (i, operation->count) {
        in[i] = &model->operands[operation->inputs[i]];
        CHECK(rule->flags & ANY_RANK || (in[i]->rank <= 4 && out->rank <= 4));
    }
    return strchr(rule->types, letter_of(in[0]->type)) && has_a_form(operation, in) &&
           is_valid_output(operation->code, in, out);
}

int64_t level_needed(const Model *model, const Operation *operation) {
    int code = operation->code;
    if (code >= BATCH_MATMUL) return 1000006;
    bool has_pixel_options = (code == RESIZE_BILINEAR || code == RESIZE_NEAREST_NEIGHBOR) && operation->count > 4;
    if (code >= ELU || has_pixel_options || model->operands[operation->output].type == QUANT8_SIGNED) return 30;
    int64_t level = code >= ABS ? 29 : code > TANH ? 28 : 27;
    FOR (i, operation->count) {
        int type = model->operands[operation->inputs[i]].type;
        if (type == QUANT8_SIGNED) return 30;
        if (type == BOOL || type == PER_CHANNEL) level = 29;
    }
    return level;
}
