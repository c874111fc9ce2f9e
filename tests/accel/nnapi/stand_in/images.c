/* Convolution, pooling and resizing, in either layout and with either kind of padding. */
#include "stand_in.h"

enum { SAME = 1, VALID };

typedef struct {
    int batches, height, width, channels;
    bool is_nchw;
    double *values;
} Image;
/* How a window moves along one axis. */
typedef struct {
    int size, stride, dilation, before, after;
} Window;

static Image image_of(const Operand *tensor, bool is_nchw) {
    const int *d = tensor->dims;
    return is_nchw ? (Image){d[0], d[2], d[3], d[1], true, tensor->values}
                   : (Image){d[0], d[1], d[2], d[3], false, tensor->values};
}

static double *pixel(const Image *image, int n, int y, int x, int c) {
    if (image->is_nchw) return image->values + ((n * image->channels + c) * image->height + y) * image->width + x;
    return image->values + ((n * image->height + y) * image->width + x) * image->channels + c;
}

static bool has_pixel(const Image *image, int y, int x) {
    return y >= 0 && y < image->height && x >= 0 && x < image->width;
}

static bool allocate_image(const Call *call, const Image *in, int height, int width, int channels, Image *out) {
    int nchw[] = {in->batches, channels, height, width}, nhwc[] = {in->batches, height, width, channels};
    CHECK(call->in[0]->rank == 4 && allocate(call->out, 4, in->is_nchw ? nchw : nhwc));
    *out = image_of(call->out, in->is_nchw);
    return true;
}

#define EACH_PIXEL(image)                                                                                              \
    FOR (n, (image).batches)                                                                                           \
        FOR (y, (image).height)                                                                                        \
            FOR (x, (image).width)                                                                                     \
                FOR (c, (image).channels)

static int span_of(const Window *window) { return (window->size - 1) * window->dilation + 1; }

/* The index of the layout's flag, or the count of operands if there is none. Whatever comes before it is required. */
static int layout_index(const Call *call) {
    FOR (i, call->count)
        if (call->in[i]->type == BOOL) return i;
    return call->count;
}

/* Reads the padding and the strides from operand `at` on. Returns the index after them. */
static int read_windows(const Call *call, int at, bool is_explicit, Window *across, Window *down) {
    if (is_explicit) {
        across->before = integer(call, at);
        across->after = integer(call, at + 1);
        down->before = integer(call, at + 2);
        down->after = integer(call, at + 3);
    }
    at += is_explicit ? 4 : 1;
    across->stride = integer(call, at);
    down->stride = integer(call, at + 1);
    return at + 2;
}

/* How many places the window has in that length, or 0 if it is not valid. `scheme` is 0 for explicit padding. */
static int places(Window *window, int length, int scheme) {
    int span = span_of(window);
    CHECK(window->size > 0 && window->stride > 0 && window->dilation > 0 && scheme >= 0 && scheme <= VALID);
    if (scheme == SAME) {
        int total = (length - 1) / window->stride * window->stride + span - length;
        window->before = total > 0 ? total / 2 : 0;
        window->after = total > 0 ? total - total / 2 : 0;
    }
    CHECK(window->before >= 0 && window->after >= 0 && window->before < span && window->after < span);
    int room = length + window->before + window->after - span;
    return room < 0 ? 0 : room / window->stride + 1;
}

static bool has_filters_for(const Call *call, int channels) {
    return call->in[1]->rank == 4 && call->in[2]->rank == 1 && call->in[2]->dims[0] == channels;
}

static double bias_of(const Call *call, int channel) {
    const Operand *in = call->in[0], *filters = call->in[1], *bias = call->in[2];
    if (filters->channel_scales) return bias->values[channel] * in->scale * filters->channel_scales[channel];
    return bias->values[channel] * (is_quantized(in->type) ? bias->scale : 1);
}

bool convolve(const Call *call) {
    bool is_depthwise = call->code == DEPTHWISE_CONV_2D, has_count = call->code != CONV_2D;
    int layout = layout_index(call);
    bool is_explicit = layout == 10 + has_count, is_dilated = call->count > layout + 1;
    Image in = image_of(call->in[0], integer(call, layout)), filters = image_of(call->in[1], false), out;
    Window across = {.size = filters.width, .dilation = is_dilated ? integer(call, layout + 1) : 1};
    Window down = {.size = filters.height, .dilation = is_dilated ? integer(call, layout + 2) : 1};
    int next = read_windows(call, 3, is_explicit, &across, &down), scheme = is_explicit ? 0 : integer(call, 3);
    int channels = is_depthwise ? filters.channels : filters.batches, depth = is_depthwise ? 1 : filters.channels;
    int groups = is_depthwise ? in.channels : has_count ? integer(call, next) : 1;
    CHECK(has_filters_for(call, channels) && groups > 0 && channels % groups == 0 && in.channels == groups * depth);
    CHECK(!is_depthwise || (filters.batches == 1 && channels == groups * integer(call, next)));
    int height = places(&down, in.height, scheme), width = places(&across, in.width, scheme);
    CHECK(allocate_image(call, &in, height, width, channels, &out));
    int step = in.is_nchw ? in.height * in.width : 1;
    EACH_PIXEL (out) {
        double total = bias_of(call, c);
        FOR (i, down.size)
            FOR (j, across.size) {
                int row = y * down.stride - down.before + i * down.dilation;
                int column = x * across.stride - across.before + j * across.dilation;
                if (!has_pixel(&in, row, column)) continue;
                const double *inputs = pixel(&in, n, row, column, c / (channels / groups) * depth);
                const double *taps = is_depthwise ? pixel(&filters, 0, i, j, c) : pixel(&filters, c, i, j, 0);
                FOR (k, depth) total += inputs[k * step] * taps[k];
            }
        *pixel(&out, n, y, x, c) = total;
    }
    return activate(call->out, integer(call, layout - 1));
}

bool transpose_convolve(const Call *call) {
    bool is_explicit = call->count == 11, is_nchw = integer(call, call->count - 1);
    Image in = image_of(call->in[0], is_nchw), filters = image_of(call->in[1], false), out;
    Window across = {.size = filters.width, .dilation = 1}, down = {.size = filters.height, .dilation = 1};
    read_windows(call, is_explicit ? 3 : 4, is_explicit, &across, &down);
    CHECK(has_filters_for(call, filters.batches) && in.channels == filters.channels);
    CHECK(across.before >= 0 && across.after >= 0 && down.before >= 0 && down.after >= 0);
    int height = (in.height - 1) * down.stride + down.size - down.before - down.after;
    int width = (in.width - 1) * across.stride + across.size - across.before - across.after;
    if (!is_explicit) {
        height = call->in[3]->values[1 + is_nchw];
        width = call->in[3]->values[2 + is_nchw];
        CHECK(places(&down, height, integer(call, 4)) && places(&across, width, integer(call, 4)));
    }
    CHECK(allocate_image(call, &in, height, width, filters.batches, &out));
    EACH_PIXEL (out) *pixel(&out, n, y, x, c) = bias_of(call, c);
    EACH_PIXEL (in)
        FOR (i, down.size)
            FOR (j, across.size)
                FOR (k, out.channels) {
                    int row = y * down.stride - down.before + i, column = x * across.stride - across.before + j;
                    if (has_pixel(&out, row, column))
                        *pixel(&out, n, row, column, k) += *pixel(&in, n, y, x, c) * *pixel(&filters, k, i, j, c);
                }
    return activate(call->out, integer(call, call->count - 2));
}

bool pool(const Call *call) {
    int layout = layout_index(call);
    bool is_explicit = layout == 10;
    Image in = image_of(call->in[0], integer(call, layout)), out;
    Window across = {.size = integer(call, layout - 3), .dilation = 1},
           down = {.size = integer(call, layout - 2), .dilation = 1};
    read_windows(call, 1, is_explicit, &across, &down);
    int scheme = is_explicit ? 0 : integer(call, 1);
    int height = places(&down, in.height, scheme), width = places(&across, in.width, scheme);
    CHECK(allocate_image(call, &in, height, width, in.channels, &out));
    EACH_PIXEL (out) {
        double total = 0, count = 0, peak = -INFINITY;
        FOR (i, down.size)
            FOR (j, across.size) {
                int row = y * down.stride - down.before + i, column = x * across.stride - across.before + j;
                if (!has_pixel(&in, row, column)) continue;
                double value = *pixel(&in, n, row, column, c);
                total += value;
                count++;
                if (value > peak || isnan(value)) peak = value;
            }
        *pixel(&out, n, y, x, c) = call->code == MAX_POOL_2D ? peak : total / count;
    }
    return activate(call->out, integer(call, layout - 1));
}

static int resized(const Call *call, int index, int length) {
    const Operand *given = call->in[index];
    return given->type == FLOAT32 ? (int)floorf(length * (float)given->values[0]) : integer(call, index);
}

/* Where an output pixel lies in the input. */
static double source_of(const Call *call, int index, int from, int to) {
    bool aligns_corners = integer(call, 4), has_half_pixels = integer(call, 5);
    float scale = aligns_corners && to > 1 ? (float)(from - 1) / (to - 1) : (float)from / to;
    float place = (index + (has_half_pixels ? 0.5f : 0)) * scale;
    if (call->code == RESIZE_NEAREST_NEIGHBOR) place = aligns_corners ? roundf(place) : floorf(place);
    else if (has_half_pixels) place -= 0.5f;
    return fmin(fmax(place, 0), from - 1);
}

static double along_row(const Image *in, int n, int row, double x, int c) {
    double left = *pixel(in, n, row, floor(x), c), part = x - floor(x);
    return part ? left * (1 - part) + *pixel(in, n, row, ceil(x), c) * part : left;
}

bool resize(const Call *call) {
    Image in = image_of(call->in[0], integer(call, 3)), out;
    CHECK(!(integer(call, 4) && integer(call, 5)));
    CHECK(allocate_image(call, &in, resized(call, 2, in.height), resized(call, 1, in.width), in.channels, &out));
    EACH_PIXEL (out) {
        double row = source_of(call, y, in.height, out.height), column = source_of(call, x, in.width, out.width);
        double top = along_row(&in, n, floor(row), column, c), part = row - floor(row);
        *pixel(&out, n, y, x, c) = part ? top * (1 - part) + along_row(&in, n, ceil(row), column, c) * part : top;
    }
    return true;
}
