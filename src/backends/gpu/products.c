/* Prints the product of ops/product.h, with g for its batch. A work-group loads a tile of each operand into local
 * memory, and each work-item sums a few results in registers. A long sum with few results is cut into parts (split-K),
 * which a second kernel adds in a fixed order. Narrow operands are widened as they are loaded.
 *
 * A prologue computes each element of an operand in place of its load. An epilogue takes each finished sum, in
 * whichever kernel has it. */
#include "backends/gpu/products.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    GROUP_SIZE = 256,
    GROUP_COLUMNS = 16,
    MOST_EACH = 4,   /* Rows, and columns, of one item's results. */
    TILE_BYTES = 64, /* Along k. */
    ENOUGH_GROUPS = 256,
    SHORTEST_PART = 256,
};

/* The roles, by the letters that the printed source gives their indices. */
enum { G = FRIT_ROLE_BATCH, M = FRIT_ROLE_M, N = FRIT_ROLE_N, K = FRIT_ROLE_K };

/* A product's addressing, as source text. */
typedef struct addressing {
    frit_arena *arena;
    const frit_product *product;
    int64_t sizes[FRIT_ROLE_COUNT];
    frit_text indices[FRIT_ARRAYS]; /* Expressions of g, m, n and k. */
    frit_text locals, inside;       /* For A: declarations, and the test for an element that is not padding. */
    const frit_gpu_stages *stages;
    const char *blocks[FRIT_ARRAYS]; /* The statements of each stage. NULL if the kernel does not have it. */
} addressing;

/* Takes the next digit, from major to minor, off the index of a role. `rest` is how many values are left to it. */
static const char *take_digit(const addressing *p, int role, int64_t *rest, int64_t size) {
    *rest /= size;
    return frit_format(p->arena, "(%c / %" PRId64 " %% %" PRId64 ")", "gmnk"[role], *rest, size);
}

static void add_term(addressing *p, int array, const char *term, int64_t stride) {
    if (stride)
        frit_text_printf(&p->indices[array], " + %s * %" PRId64, term, stride);
}

static void add_axes(addressing *p, int role, int64_t *rest) {
    const frit_product_axes *axes = &p->product->axes[role];
    for (const frit_product_axis *axis = axes->at; axis < axes->at + axes->count; axis++) {
        const char *digit = take_digit(p, role, rest, axis->size);
        for (int array = 0; array < FRIT_ARRAYS; array++)
            add_term(p, array, digit, axis->stride[array]);
    }
}

/* The local `x` is where a position and a tap meet in the dilated input. */
static void add_window(addressing *p, int d, const char *position, const char *tap) {
    const frit_product_window *w = &p->product->windows[d];
    frit_text_printf(&p->locals, "Place x%d = (Place)%s * %" PRId64 " + (Place)%s * %" PRId64 " - (%" PRId64 "); ", d,
                     position, w->window_stride, tap, w->tap_dilation, w->padding[0]);
    frit_text_printf(&p->inside, " && x%d >= 0 && x%d <= %" PRId64 " && x%d %% %" PRId64 " == 0", d, d,
                     (w->size[FRIT_A] - 1) * w->input_dilation, d, w->input_dilation);
    add_term(p, FRIT_A, frit_format(p->arena, "(x%d / %" PRId64 ")", d, w->input_dilation), w->stride[FRIT_A]);
    add_term(p, FRIT_B, w->is_reversed ? frit_format(p->arena, "(%" PRId64 " - %s)", w->size[FRIT_B] - 1, tap) : tap,
             w->stride[FRIT_B]);
    add_term(p, FRIT_C, position, w->stride[FRIT_C]);
}

/* The windows' positions are the minor part of m, and their taps the major part of k. */
static addressing address(frit_arena *arena, const frit_product *product) {
    frit_text empty = {.arena = arena};
    addressing p = {arena, product, .indices = {empty, empty, empty}, .locals = empty, .inside = empty};
    int64_t rest[FRIT_ROLE_COUNT];
    for (frit_role role = 0; role < FRIT_ROLE_COUNT; role++)
        rest[role] = p.sizes[role] = frit_product_size(product, role);
    for (int role = G; role <= N; role++)
        add_axes(&p, role, &rest[role]);
    for (int d = 0; d < product->window_count; d++) {
        const int64_t *size = product->windows[d].size;
        const char *position = take_digit(&p, M, &rest[M], size[FRIT_C]);
        add_window(&p, d, position, take_digit(&p, K, &rest[K], size[FRIT_B]));
    }
    add_axes(&p, K, &rest[K]);
    return p;
}

/* Whether an operand's neighbouring elements differ in k. Neighbouring work-items then load along k too. */
static bool runs_along_k(const frit_product *product, int array) {
    for (const frit_product_window *w = product->windows; w < product->windows + product->window_count; w++)
        if (w->size[array] > 1 && w->stride[array] == 1)
            return array == FRIT_B;
    for (int role = M; role <= K; role++) {
        const frit_product_axes *axes = &product->axes[role];
        for (const frit_product_axis *axis = axes->at; axis < axes->at + axes->count; axis++)
            if (axis->stride[array] == 1 && (axis->size > 1 || role == K))
                return role == K;
    }
    return false;
}

/* Whether 32 bits hold every index, with room for the tiles that overhang. */
static bool is_small(const frit_product *product) {
    int64_t most = 0;
    for (int array = 0; array < FRIT_ARRAYS; array++)
        most = frit_max(most, frit_product_elements(product, array));
    for (const frit_product_window *w = product->windows; w < product->windows + product->window_count; w++)
        most = frit_max(most, w->size[FRIT_A] * w->input_dilation + llabs(w->padding[0]) + llabs(w->padding[1]));
    return most < INT32_MAX / 2;
}

static int power_of_two_for(int64_t wanted, int most) {
    int power = 1;
    while (power < wanted && 2 * power <= most)
        power *= 2;
    return power;
}

typedef struct tiles {
    int items[FRIT_ROLE_COUNT], each[FRIT_ROLE_COUNT],
        size[FRIT_ROLE_COUNT];      /* Of a work-group, along m and n; and the size along k too. */
    int64_t count[FRIT_ROLE_COUNT]; /* Along k, it is that of the parts. */
    int64_t part_length;
} tiles;

static tiles choose_tiles(const frit_product *product, int largest_group) {
    int64_t sizes[FRIT_ROLE_COUNT];
    for (frit_role role = 0; role < FRIT_ROLE_COUNT; role++)
        sizes[role] = frit_product_size(product, role);
    tiles t = {0};
    int group = power_of_two_for(GROUP_SIZE, largest_group);
    t.items[N] = power_of_two_for(sizes[N], GROUP_COLUMNS);
    t.items[M] = power_of_two_for(sizes[M], group / t.items[N]);
    t.items[N] = power_of_two_for(sizes[N], group / t.items[M]);
    for (int a = M; a <= N; a++) {
        t.each[a] =
            power_of_two_for(frit_ceil_div(sizes[a], t.items[a]), t.items[a] > 2 * GROUP_COLUMNS ? 1 : MOST_EACH);
        t.size[a] = t.items[a] * t.each[a];
        t.count[a] = frit_ceil_div(sizes[a], t.size[a]);
    }
    t.size[K] = (int)frit_min(sizes[K], TILE_BYTES / frit_dtypes[product->sum_dtype].bytes);
    int64_t parts = frit_min(ENOUGH_GROUPS / (sizes[G] * t.count[M] * t.count[N]), sizes[K] / SHORTEST_PART);
    t.part_length = frit_round_up(frit_ceil_div(sizes[K], frit_max(parts, 1)), t.size[K]);
    t.count[K] = frit_ceil_div(sizes[K], t.part_length);
    return t;
}

/* Integers are summed without a sign, so that they wrap. */
static const char *sum_type(const frit_product *product) {
    return product->sum_dtype == FRIT_I32 ? "u32" : frit_dtypes[product->sum_dtype].name;
}

/* An element of one of the kernel's arrays; or with no index, that of a stage's own. */
static const char *element(const addressing *p, frit_dtype dtype, int array, const char *index) {
    const char *narrow = frit_dtypes[dtype].bytes == 1 ? "u8" : frit_dtypes[dtype].bytes == 2 ? "u16" : NULL;
    if (!index)
        return frit_format(p->arena, "own.as_%s", narrow ? narrow : frit_dtypes[p->product->sum_dtype].name);
    return frit_format(p->arena, "((GLOBAL %s *)ADDRESS(%d))[%s]", narrow ? narrow : "T", array, index);
}

/* An operand's element, widened to T. */
static const char *load(const addressing *p, int side, const char *index) {
    const char *bits = element(p, p->product->dtypes[side], side, index);
    switch (p->product->dtypes[side]) {
    case FRIT_I8: return frit_format(p->arena, "(T)(signed char)%s", bits);
    case FRIT_F16: return frit_format(p->arena, "from_half(%s)", bits);
    case FRIT_BF16: return frit_format(p->arena, "F32_OF((u32)%s << 16)", bits);
    default: return bits;
    }
}

/* Stores `sum`, rounded to the nearest even element. */
static void print_store(frit_text *text, const addressing *p, frit_dtype dtype, const char *index) {
    frit_text_printf(text, "    %s = %s;\n", element(p, dtype, FRIT_C, index),
                     dtype == FRIT_F16 ? "to_half(sum)"
                     : dtype == FRIT_BF16
                         ? "sum != sum ? 0x7FC0 : ((u32)I32_OF(sum) + 0x7FFF + ((u32)I32_OF(sum) >> 16 & 1)) >> 16"
                         : "sum");
}

/* `sum` is the element of the result whose number is `item`. */
static void print_finish(frit_text *text, const addressing *p) {
    if (!p->stages->drops_sums)
        print_store(text, p, p->product->dtypes[FRIT_C], "item");
    if (!p->blocks[FRIT_C])
        return;
    frit_text_printf(text, "    Element own = {0};\n");
    print_store(text, p, p->product->dtypes[FRIT_C], NULL);
    frit_text_printf(text, "%s", p->blocks[FRIT_C]);
}

static void print_tile_load(frit_text *text, const addressing *p, int side) {
    char own = side == FRIT_A ? 'm' : 'n', size = side == FRIT_A ? 'M' : 'N';
    frit_text_printf(text, "    for (int i = LANE; i < TILE_%c * TILE_K; i += ITEMS_M * ITEMS_N) {\n", size);
    if (runs_along_k(p->product, side))
        frit_text_printf(text, "      int at = i / TILE_K, depth = i %% TILE_K;\n");
    else
        frit_text_printf(text, "      int at = i %% TILE_%c, depth = i / TILE_%c;\n", size, size);
    frit_text_printf(text,
                     "      Index %c = %c0 + at, k = k0 + depth; %s\n"
                     "      T x = 0;\n"
                     "      if (%c < %c && k < K%s) {\n"
                     "        const Index item = 0%s;\n",
                     own, own, side == FRIT_A ? frit_text_str(&p->locals).data : "", own, size,
                     side == FRIT_A ? frit_text_str(&p->inside).data : "", frit_text_str(&p->indices[side]).data);
    if (p->blocks[side])
        frit_text_printf(text, "        Element own = {0};\n%s", p->blocks[side]);
    frit_text_printf(text,
                     "        x = %s;\n"
                     "      }\n"
                     "      tile_%c[depth][at] = x;\n"
                     "    }\n",
                     load(p, side, p->blocks[side] ? NULL : "item"), own);
}

/* So that an epilogue is compiled only once, its loop is not unrolled. The sums then move up at each trip, since they
 * would leave their registers if they were indexed. */
static void print_results(frit_text *text, const addressing *p, bool has_parts) {
    frit_text_printf(
        text,
        "#pragma unroll%s\n"
        "  for (int i = 0; i < EACH_M * EACH_N; i++) {\n"
        "    Index m = m0 + LANE / ITEMS_N + i / EACH_N * ITEMS_M, n = n0 + LANE %% ITEMS_N + i %% EACH_N * ITEMS_N;\n"
        "%s"
        "    if (m >= M || n >= N) continue;\n"
        "    const Index item = part * %" PRId64 "%s;\n",
        p->blocks[FRIT_C] ? " 1" : "",
        p->blocks[FRIT_C] ? "    const T sum = sums[0];\n"
                            "#pragma unroll\n"
                            "    for (int j = 1; j < EACH_M * EACH_N; j++) sums[j - 1] = sums[j];\n"
                          : "    const T sum = sums[i];\n",
        frit_product_elements(p->product, FRIT_C), frit_text_str(&p->indices[FRIT_C]).data);
    if (has_parts)
        print_store(text, p, p->product->sum_dtype, "item");
    else
        print_finish(text, p);
    frit_text_printf(text, "  }\n}\n");
}

static void print_tiled_product(frit_text *text, const addressing *p, const tiles *t, bool strict) {
    const frit_product *product = p->product;
    frit_text_printf(text, "  typedef %s T; typedef u%d Index; typedef i%d Place;\n", sum_type(product),
                     is_small(p->product) ? 32 : 64, is_small(p->product) ? 32 : 64);
    frit_text_printf(
        text,
        "  enum { ITEMS_M = %d, ITEMS_N = %d, EACH_M = %d, EACH_N = %d, TILE_M = %d, TILE_N = %d, TILE_K = %d };\n",
        t->items[M], t->items[N], t->each[M], t->each[N], t->size[M], t->size[N], t->size[K]);
    frit_text_printf(
        text,
        "  const Index M = %" PRId64 ", N = %" PRId64 ", K = %" PRId64 ", LENGTH = %" PRId64 ", group = GROUP;\n"
        "  const Index n0 = group %% %" PRId64 " * TILE_N, m0 = group / %" PRId64 " %% %" PRId64 " * TILE_M;\n"
        "  const Index part = group / %" PRId64 " %% %" PRId64 ", g = group / %" PRId64 ";\n",
        p->sizes[M], p->sizes[N], p->sizes[K], t->part_length, t->count[N], t->count[N], t->count[M],
        t->count[N] * t->count[M], t->count[K], t->count[N] * t->count[M] * t->count[K]);
    frit_text_printf(text, "  LOCAL T tile_m[TILE_K][TILE_M + 1], tile_n[TILE_K][TILE_N + 1];\n"
                           "  T sums[EACH_M * EACH_N] = {0};\n"
                           "  for (Index k0 = part * LENGTH; k0 < (part + 1) * LENGTH && k0 < K; k0 += TILE_K) {\n");
    print_tile_load(text, p, FRIT_A);
    print_tile_load(text, p, FRIT_B);
    frit_text_printf(text,
                     "    BARRIER;\n"
                     "#pragma unroll 4\n" /* Unrolling it whole takes NVRTC 40% longer. */
                     "    for (int depth = 0; depth < TILE_K; depth++)\n"
                     "#pragma unroll\n"
                     "      for (int i = 0; i < EACH_M * EACH_N; i++) {\n"
                     "        T x = tile_m[depth][LANE / ITEMS_N + i / EACH_N * ITEMS_M];\n"
                     "        T y = tile_n[depth][LANE %% ITEMS_N + i %% EACH_N * ITEMS_N];\n"
                     "        sums[i] = %s;\n"
                     "      }\n"
                     "    BARRIER;\n"
                     "  }\n",
                     strict || product->sum_dtype == FRIT_I32 ? "sums[i] + x * y" : "fma(x, y, sums[i])");
    print_results(text, p, t->count[K] > 1);
}

static void print_sum_of_parts(frit_text *text, const addressing *p, int64_t parts, int group_size) {
    frit_text_printf(text,
                     "  typedef %s T;\n"
                     "  const i64 item = GROUP * %d + LANE, COUNT = %" PRId64 ";\n"
                     "  if (item < COUNT) {\n"
                     "    T sum = 0;\n"
                     "    for (int part = 0; part < %" PRId64
                     "; part++) sum += ((GLOBAL const T *)ADDRESS(0))[part * COUNT + item];\n",
                     sum_type(p->product), group_size, frit_product_elements(p->product, FRIT_C), parts);
    print_finish(text, p);
    frit_text_printf(text, "  }\n}\n");
}

frit_gpu_product frit_launches_of_gpu_product(const frit_operation *operation, int largest_group) {
    frit_product product;
    frit_describe_product(operation, &product);
    tiles t = choose_tiles(&product, largest_group);
    int64_t groups = frit_product_size(&product, FRIT_ROLE_BATCH) * t.count[K] * t.count[M] * t.count[N];
    frit_gpu_product made = {1, {groups}, {t.items[M] * t.items[N]}, 0};
    if (t.count[K] > 1) {
        made.kernel_count = 2;
        made.partial_bytes =
            t.count[K] * frit_product_elements(&product, FRIT_C) * frit_dtypes[product.sum_dtype].bytes;
        made.group_sizes[1] = power_of_two_for(GROUP_SIZE, largest_group);
        made.groups[1] = frit_ceil_div(frit_type_elements(operation->result_types[0]), made.group_sizes[1]);
    }
    return made;
}

frit_gpu_product frit_print_gpu_product(frit_text *text, int number, const frit_operation *operation,
                                        const frit_gpu_stages *stages, int largest_group, bool strict) {
    frit_arena *arena = frit_arena_child(text->arena);
    frit_product product;
    frit_describe_product(operation, &product);
    addressing p = address(arena, &product);
    p.stages = stages;
    tiles t = choose_tiles(&product, largest_group);
    frit_gpu_product made = frit_launches_of_gpu_product(operation, largest_group);
    for (int k = 0; k < made.kernel_count; k++) {
        for (int array = 0; array < FRIT_ARRAYS; array++)
            if (stages->at[array] && k == (array == FRIT_C ? made.kernel_count - 1 : 0))
                p.blocks[array] =
                    frit_print_gpu_stage(arena, text, number + k, stages->at[array], array == FRIT_C ? 2 : 4);
        frit_begin_gpu_kernel(text, number + k, FRIT_ARRAYS + stages->array_count, made.group_sizes[k]);
        if (k)
            print_sum_of_parts(text, &p, t.count[K], made.group_sizes[k]);
        else
            print_tiled_product(text, &p, &t, strict);
    }
    frit_arena_end(arena);
    return made;
}
