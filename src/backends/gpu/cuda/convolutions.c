/* In cuDNN, position y of Y and tap w of W meet element x of X if y * stride + w * dilation - padding == x. That is the
 * rule of a window in ops/product.h, with the names exchanged:
 *
 *                     X  W  Y   stride          dilation
 *   forward           A  B  C   window_stride   tap_dilation
 *   backward data     C  B  A   input_dilation  tap_dilation    with the taps in the opposite order
 *   backward filter   A  C  B   tap_dilation    window_stride
 */
#include "backends/gpu/cuda/convolutions.h"

enum { RANK = 2, LARGEST_FILTER = 11 };

/* By the result and the tensor: the array, and the roles of its n and its c. */
static const struct part {
    int array;
    frit_role roles[2];
} parts[FRIT_ARRAYS][FRIT_ARRAYS] = {
    [FRIT_CUDNN_Y] = {{FRIT_A, {FRIT_ROLE_M, FRIT_ROLE_K}},
                      {FRIT_B, {FRIT_ROLE_N, FRIT_ROLE_K}},
                      {FRIT_C, {FRIT_ROLE_M, FRIT_ROLE_N}}},
    [FRIT_CUDNN_X] = {{FRIT_C, {FRIT_ROLE_M, FRIT_ROLE_N}},
                      {FRIT_B, {FRIT_ROLE_K, FRIT_ROLE_N}},
                      {FRIT_A, {FRIT_ROLE_M, FRIT_ROLE_K}}},
    [FRIT_CUDNN_W] = {{FRIT_A, {FRIT_ROLE_K, FRIT_ROLE_M}},
                      {FRIT_C, {FRIT_ROLE_N, FRIT_ROLE_M}},
                      {FRIT_B, {FRIT_ROLE_K, FRIT_ROLE_N}}},
};

/* The groups are the major part of W's n, and of the others' c. Returns false if they lie elsewhere in memory. */
static bool lay_out(const frit_product *product, frit_cudnn_form *form, int tensor) {
    const struct part *part = &parts[form->result][tensor];
    const frit_product_axis *groups = product->axes[FRIT_ROLE_BATCH].at;
    frit_cudnn_layout *l = &form->layouts[tensor];
    int array = form->arrays[tensor] = part->array, grouped = tensor != FRIT_CUDNN_W;
    for (int i = 0; i < RANK; i++) {
        l->size[i] = (int)product->axes[part->roles[i]].at->size;
        l->stride[i] = (int)product->axes[part->roles[i]].at->stride[array];
        l->size[2 + i] = (int)product->windows[i].size[array];
        l->stride[2 + i] = (int)product->windows[i].stride[array];
    }
    if (groups->size == 1)
        return true;
    if (l->size[grouped] == 1)
        l->stride[grouped] = (int)groups->stride[array];
    bool merges = (int64_t)l->size[grouped] * l->stride[grouped] == groups->stride[array];
    l->size[grouped] *= (int)groups->size;
    return merges;
}

static bool match_window(const frit_product_window *w, frit_cudnn_form *form, int d) {
    bool of_data = form->result == FRIT_CUDNN_X, of_filter = form->result == FRIT_CUDNN_W;
    int64_t stride = of_data ? w->input_dilation : of_filter ? w->tap_dilation : w->window_stride;
    int64_t dilation = of_filter ? w->window_stride : w->tap_dilation;
    int64_t taps = w->size[form->arrays[FRIT_CUDNN_W]];
    if ((of_data ? w->window_stride : w->input_dilation) != 1 || (of_filter && w->is_reversed) ||
        taps > LARGEST_FILTER || frit_max(stride, dilation) > INT16_MAX || w->padding[0] < -INT16_MAX)
        return false;
    int64_t reach = (taps - 1) * dilation, padding = of_data ? reach - w->padding[0] : w->padding[0];
    if (padding < 0 || padding > INT16_MAX)
        return false;
    /* What the last window lacks. If it is a whole stride short of the end, cuDNN would have one window more, so
     * some of the padding becomes a margin. */
    int64_t lack = (w->size[form->arrays[FRIT_CUDNN_Y]] - 1) * stride + reach + 1 -
                   (w->size[form->arrays[FRIT_CUDNN_X]] + 2 * padding);
    int64_t before = lack <= -stride ? frit_min(padding, -lack) : 0;
    if (lack + before <= -stride || lack > INT16_MAX)
        return false;
    form->padding[d] = (int)(padding - before);
    form->before[d] = (int)before;
    form->stride[d] = (int)stride;
    form->dilation[d] = (int)dilation;
    form->after[d] = (int)frit_max(lack, 0);
    return true;
}

static bool match(const frit_product *product, frit_cudnn_tensor result, frit_cudnn_form *form) {
    *form = (frit_cudnn_form){result, .groups = (int)frit_product_size(product, FRIT_ROLE_BATCH),
                              .is_flipped = product->windows[0].is_reversed != (result == FRIT_CUDNN_X)};
    if (form->groups > 1 && product->has_batch_groups != (result == FRIT_CUDNN_W))
        return false;
    for (int tensor = 0; tensor < FRIT_ARRAYS; tensor++)
        if (!lay_out(product, form, tensor))
            return false;
    if (!match_window(&product->windows[0], form, 0) || !match_window(&product->windows[1], form, 1))
        return false;
    const int *x = form->layouts[FRIT_CUDNN_X].size;
    double elements = (double)x[0] * x[1];
    for (int d = 0; d < RANK; d++)
        elements *= (double)x[2 + d] + form->before[d] + form->after[d];
    return elements <= INT32_MAX;
}

bool frit_find_cudnn_form(const frit_product *convolution, frit_cudnn_form *form) {
    if (convolution->window_count != RANK || convolution->windows[0].is_reversed != convolution->windows[1].is_reversed)
        return false;
    for (int array = 0; array < FRIT_ARRAYS; array++)
        if (frit_product_elements(convolution, array) > INT32_MAX)
            return false;
    /* Many a convolution has several forms. Images are outermost in memory, and a filter's gradient sums over them. */
    bool sums_images =
        convolution->axes[FRIT_ROLE_K].at->stride[FRIT_A] > convolution->axes[FRIT_ROLE_M].at->stride[FRIT_A];
    return (sums_images && match(convolution, FRIT_CUDNN_W, form)) || match(convolution, FRIT_CUDNN_Y, form) ||
           match(convolution, FRIT_CUDNN_X, form) || match(convolution, FRIT_CUDNN_W, form);
}
