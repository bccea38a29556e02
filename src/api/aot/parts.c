/* The runtime's tables name every routine and every set of kernels, so a linker would take them all. A library gives
 * the names that it cannot reach an empty definition, and the linker then leaves their files out. */
#include "api/aot/contents.h"

/* What the library steps of one ISA's variants have. */
typedef struct usage {
    bool ops[FRIT_OP_COUNT];
    bool dtypes[FRIT_DTYPE_COUNT]; /* Of the steps that multiply. */
} usage;

static const struct {
    const char *symbol;
    frit_op op;
} routines[] = {
    {"dot", FRIT_OP_DOT},
    {"staged_dot", FRIT_OP_DOT},
    {"convolution", FRIT_OP_CONVOLUTION},
    {"staged_convolution", FRIT_OP_CONVOLUTION},
    {"ragged_dot", FRIT_OP_RAGGED_DOT},
    {"attention", FRIT_OP_ATTENTION},
    {"sort", FRIT_OP_SORT},
    {"top_k", FRIT_OP_TOP_K},
    {"search", FRIT_OP_SEARCH},
    {"fft", FRIT_OP_FFT},
    {"cholesky", FRIT_OP_CHOLESKY},
    {"triangular_solve", FRIT_OP_TRIANGULAR_SOLVE},
    {"custom_call", FRIT_OP_CUSTOM_CALL},
};

static void note_steps(usage *u, const frit_image *image) {
    for (const frit_image_step *step = image->steps.at; step < image->steps.at + image->steps.count; step++) {
        if (step->kind != FRIT_STEP_LIBRARY)
            continue;
        u->ops[step->op == FRIT_OP_ATTENTION_GRADIENT ? FRIT_OP_ATTENTION : step->op] = true;
        bool multiplies = step->op != FRIT_OP_SORT && step->op != FRIT_OP_TOP_K && step->op != FRIT_OP_FFT;
        for (int64_t i = 0; multiplies && i < step->library.types.count; i++)
            u->dtypes[image->types.at[step->library.types.first + i].dtype] = true;
    }
}

static void add_unless(frit_arena *arena, frit_symbol_list *unused, bool is_used, const char *isa, const char *kind) {
    if (!is_used)
        FRIT_PUSH(arena, *unused, frit_format(arena, "frit_%s_%s_kernels", isa, kind));
}

/* Every type but those of doubles may be summed in f32. The blocked algorithms size their workspace for f64. */
static void add_unused_kernels(frit_arena *arena, frit_symbol_list *unused, const usage *u, const char *isa) {
    bool has_singles = false, has_bytes = u->dtypes[FRIT_I8] || u->dtypes[FRIT_U8];
    for (frit_dtype dtype = 0; dtype < FRIT_DTYPE_COUNT; dtype++)
        has_singles |= u->dtypes[dtype] && dtype != FRIT_F64 && dtype != FRIT_C128;
    bool has_blocks = false;
    for (frit_op op = 0; op < FRIT_OP_COUNT; op++)
        has_blocks |= u->ops[op] && (op == FRIT_OP_CHOLESKY || op == FRIT_OP_TRIANGULAR_SOLVE ||
                                     op == FRIT_OP_CUSTOM_CALL || op == FRIT_OP_RAGGED_DOT || op == FRIT_OP_SEARCH);
    add_unless(arena, unused, has_singles, isa, "f32");
    add_unless(arena, unused, has_blocks || u->dtypes[FRIT_F64] || u->dtypes[FRIT_C128], isa, "f64");
    add_unless(arena, unused, u->dtypes[FRIT_BF16], isa, "bf16");
    add_unless(arena, unused, u->dtypes[FRIT_I16], isa, "i16");
    static const char *const pairs[] = {"i8_i8", "i8_u8", "u8_i8", "u8_u8"};
    for (size_t i = 0; i < FRIT_COUNT(pairs); i++)
        add_unless(arena, unused, has_bytes, isa, pairs[i]);
    add_unless(arena, unused, u->ops[FRIT_OP_ATTENTION], isa, "attention");
}

static void add_unused_matrix_kernels(frit_arena *arena, frit_symbol_list *unused, const usage *u, const char *isa) {
    add_unless(arena, unused, u->dtypes[FRIT_F32] || u->dtypes[FRIT_C64], isa, "f32_matrix");
    add_unless(arena, unused, u->dtypes[FRIT_F64] || u->dtypes[FRIT_C128], isa, "f64_matrix");
    add_unless(arena, unused, u->dtypes[FRIT_C64], isa, "c64_matrix");
    add_unless(arena, unused, u->dtypes[FRIT_C128], isa, "c128_matrix");
}

frit_unused_parts frit_find_unused_parts(const frit_library_contents *contents) {
    frit_arena *arena = contents->arena;
    usage all = {0}, by_isa[FRIT_ISA_COUNT] = {0};
    for (const frit_compiled_entry *e = contents->entries.at; e < contents->entries.at + contents->entries.count; e++)
        for (const frit_compiled_variant *v = e->variants.at; v < e->variants.at + e->variants.count; v++) {
            note_steps(&all, v->image);
            note_steps(&by_isa[v->settings.isa], v->image);
        }
    frit_unused_parts unused = {0};
    FRIT_PUSH(arena, unused.functions, (const char *){"frit_interpret"});
    FRIT_PUSH(arena, unused.functions, (const char *){"frit_map_code"});
    for (size_t i = 0; i < FRIT_COUNT(routines); i++)
        if (!all.ops[routines[i].op])
            FRIT_PUSH(arena, unused.functions, frit_format(arena, "frit_prepare_%s", routines[i].symbol));
    for (frit_isa isa = 0; isa < FRIT_ISA_COUNT; isa++) {
        add_unused_kernels(arena, &unused.tables, &by_isa[isa], frit_isa_name(isa));
        /* On Arm the portable ones are NEON's. */
        add_unused_matrix_kernels(arena, &unused.tables, &by_isa[isa == FRIT_ISA_PORTABLE ? FRIT_ISA_NEON : isa],
                                  frit_isa_name(isa));
    }
    return unused;
}
