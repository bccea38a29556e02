/* Prints the kernel IR as C, with a variable for each value. A lane is a work-item, so a vector is a scalar here. Only
 * SWAP_LANES and tiles make items meet: what ANY guards acts on each lane alone, and so each item may take its own way.
 */
#include "backends/gpu/source.h"

#include <inttypes.h>

typedef struct printer {
    frit_text *text;
    frit_arena *arena;
    const frit_kernel *kernel;
    int number, array_count, group_size, depth;
    const char **spaces; /* For each INDEX that is an address, its kind of memory. */
    const frit_prefetch_role *prefetch;
    bool is_prefetching;
    const frit_gpu_stage *stage; /* NULL for a whole kernel. */
} printer;

/* The kind of memory of a stage's own array. Its addresses are never computed. */
static const char own_space[] = "own";

static const char *type_name(frit_value_type type) {
    return type == FRIT_T_I32 ? "i32" : type == FRIT_T_F32 ? "f32" : type == FRIT_T_F64 ? "f64" : "i64";
}

static int width_of(frit_value_type type) {
    return type & (FRIT_T_I32 | FRIT_T_F32) ? 32 : 64;
}

static frit_value_type type_of(const printer *p, frit_value value) {
    return p->kernel->instructions[value].type;
}

/* In a pattern, A, B and C are the operands, and W is the first one's width. I is the immediate. $ makes a float of
 * bits, and @ the reverse. */
static void expand(const printer *p, const frit_instruction *in, const char *pattern) {
    for (const char *c = pattern; *c; c++) {
        if (*c >= 'A' && *c <= 'C')
            frit_text_printf(p->text, "v%d", *c == 'A' ? in->a : *c == 'B' ? in->b : in->c);
        else if (*c == 'W')
            frit_text_printf(p->text, "%d", width_of(type_of(p, in->a)));
        else if (*c == 'I')
            frit_text_printf(p->text, "%" PRId64, in->immediate);
        else if (*c == '$')
            frit_text_printf(p->text, "F%d_OF", width_of(in->type));
        else if (*c == '@')
            frit_text_printf(p->text, "I%d_OF", width_of(type_of(p, in->a)));
        else
            frit_text_append(p->text, (frit_str){c, 1});
    }
}

static const char *float_pattern(const frit_instruction *in) {
    static const char *const roundings[] = {"rint(A)", "floor(A)", "ceil(A)", "trunc(A)"};
    static const char *const patterns[FRIT_K_COUNT] = {
        [FRIT_K_ADD] = "A + B",         [FRIT_K_SUB] = "A - B",          [FRIT_K_MUL] = "A * B",
        [FRIT_K_DIV] = "A / B",         [FRIT_K_SQRT] = "sqrt(A)",       [FRIT_K_FMA] = "fma(A, B, C)",
        [FRIT_K_FMS] = "fma(A, B, -C)", [FRIT_K_FNMA] = "fma(-A, B, C)", [FRIT_K_AND] = "$(@(A) & @(B))",
        [FRIT_K_OR] = "$(@(A) | @(B))", [FRIT_K_XOR] = "$(@(A) ^ @(B))", [FRIT_K_AND_NOT] = "$(@(A) & ~@(B))",
        [FRIT_K_BITCAST] = "@(A)",      [FRIT_K_TO_HALF] = "to_half(A)",
    };
    if (in->op == FRIT_K_CONVERT && in->type == FRIT_T_I32)
        return "A > -2147483648.0f && A < 2147483648.0f ? (i32)A : -2147483647 - 1";
    return in->op == FRIT_K_ROUND ? roundings[in->immediate] : patterns[in->op];
}

/* Arithmetic is unsigned, so that it wraps. */
static const char *const integer_patterns[FRIT_K_COUNT] = {
    [FRIT_K_ADD] = "(uW)A + (uW)B",
    [FRIT_K_SUB] = "(uW)A - (uW)B",
    [FRIT_K_MUL] = "(uW)A * (uW)B",
    [FRIT_K_MUL_HALVES] = "(u64)(u32)A * (u32)B",
    [FRIT_K_QUOTIENT] = "(u64)A / Iu",
    [FRIT_K_AND] = "A & B",
    [FRIT_K_OR] = "A | B",
    [FRIT_K_XOR] = "A ^ B",
    [FRIT_K_AND_NOT] = "A & ~B",
    [FRIT_K_SHL] = "(uW)B < W ? (uW)A << B : 0",
    [FRIT_K_SHR_U] = "(uW)B < W ? (uW)A >> B : 0",
    [FRIT_K_SHR_S] = "A >> ((uW)B < W ? B : W - 1)",
    [FRIT_K_SELECT] = "A ? B : C",
    [FRIT_K_BITCAST] = "$(A)",
    [FRIT_K_FROM_HALF] = "from_half(A)",
};

static const char *const common_patterns[FRIT_K_COUNT] = {
    [FRIT_K_MIN] = "A < B ? A : B",
    [FRIT_K_MAX] = "A > B ? A : B",
    [FRIT_K_EQ] = "-(A == B)",
    [FRIT_K_LT] = "-(A < B)",
    [FRIT_K_LE] = "-(A <= B)",
    [FRIT_K_NE] = "-(A != B)",
    [FRIT_K_CONVERT] = "A",
    [FRIT_K_FIRST_LANE] = "A",
    [FRIT_K_ANY] = "A",
    [FRIT_K_VARIABLE] = "A",
    [FRIT_K_GET] = "A",
};

static void print_constant(const printer *p, const frit_instruction *in) {
    int width = width_of(in->type);
    if (in->type & FRIT_T_FLOATS)
        frit_text_printf(p->text, "F%d_OF", width);
    frit_text_printf(p->text, "((i%d)0x%" PRIX64 "u%s)", width, (uint64_t)in->immediate & (UINT64_MAX >> (64 - width)),
                     width == 64 ? "l" : "");
}

static const char *table_name(const printer *p, frit_value value) {
    return frit_format(p->arena, "k%d_table%d%.*s", p->number, value, p->stage != NULL,
                       &"abc"[p->stage ? p->stage->array : 0]);
}

/* Lanes that are not active load the first element, or nothing. */
static void print_element(const printer *p, const frit_instruction *in, frit_value_type type) {
    const frit_access *access = &in->access;
    bool is_partial = access->count < p->kernel->lanes;
    const char *space = p->spaces[in->a] ? p->spaces[in->a] : p->spaces[in->b];
    const char *element = access->bytes == 1 ? "u8" : access->bytes == 2 ? "u16" : type_name(type);
    if (p->stage && space == own_space) {
        FRIT_ASSERT(access->bytes == frit_dtypes[p->stage->own.dtype].bytes);
        frit_text_printf(p->text, "own.as_%s", element);
        return;
    }
    frit_text_printf(p->text, "*(%s %s *)(v%d", space, element, in->a);
    if (in->b)
        frit_text_printf(p->text, " + v%d", in->b);
    if (in->immediate)
        frit_text_printf(p->text, " + %" PRId64, in->immediate);
    const char *lane = in->op == FRIT_K_GATHER ? frit_format(p->arena, "v%d", in->c) : "LANE";
    if (in->op == FRIT_K_LOAD && is_partial)
        lane = frit_format(p->arena, "(LANE < %d ? %s : 0)", access->count, lane);
    if (in->op == FRIT_K_GATHER || (access->stride && access->count > 1))
        frit_text_printf(p->text, " + (i64)%s * %" PRId64, lane,
                         in->op == FRIT_K_GATHER ? access->bytes : access->stride);
    frit_text_printf(p->text, ")");
}

static void print_load(const printer *p, const frit_instruction *in) {
    bool may_stray = in->op == FRIT_K_GATHER && in->access.count < p->kernel->lanes;
    if (may_stray)
        frit_text_printf(p->text, "LANE >= %d ? 0 : ", in->access.count);
    print_element(p, in, in->type);
}

static void print_expression(const printer *p, frit_value value, const frit_instruction *in) {
    if (in->op == FRIT_K_CONSTANT)
        print_constant(p, in);
    else if (in->op == FRIT_K_LANE)
        frit_text_printf(p->text, p->kernel->lanes > 1 ? "LANE" : "0");
    else if (in->op == FRIT_K_TABLE)
        frit_text_printf(p->text, "(CONSTANT char *)%s", table_name(p, value));
    else if (in->op == FRIT_K_ARGUMENT && in->immediate < p->array_count)
        frit_text_printf(p->text, "ADDRESS(%" PRId64 ")", p->stage ? p->stage->slots.at[in->immediate] : in->immediate);
    else if (in->op == FRIT_K_ARGUMENT && p->stage)
        frit_text_printf(p->text, "item");
    else if (in->op == FRIT_K_ARGUMENT && p->kernel->lanes > 1)
        frit_text_printf(p->text, "GROUP");
    else if (in->op == FRIT_K_ARGUMENT && p->is_prefetching)
        frit_text_printf(p->text, "GROUP * %d + TILE_COLUMN * %d + TILE_ROW", p->group_size, FRIT_TILE_SIDE);
    else if (in->op == FRIT_K_ARGUMENT)
        frit_text_printf(p->text, "GROUP * %d + LANE", p->group_size);
    else if (p->prefetch && p->prefetch[value] == FRIT_FILLS_TILE && !p->is_prefetching)
        frit_text_printf(p->text, "tile%d[TILE_ROW][TILE_COLUMN]", value);
    else if (in->op == FRIT_K_LOAD || in->op == FRIT_K_GATHER)
        print_load(p, in);
    else if (p->spaces[value])
        expand(p, in, in->op == FRIT_K_ADD ? "A + B" : "A - B");
    else {
        const char *own = type_of(p, in->a) & FRIT_T_FLOATS ? float_pattern(in) : integer_patterns[in->op];
        expand(p, in, own ? own : common_patterns[in->op]);
    }
}

static void print_statement(printer *p, frit_value value, const frit_instruction *in) {
    p->depth -= in->op == FRIT_K_END;
    frit_text_printf(p->text, "%*s", 2 * p->depth, "");
    p->depth += in->op == FRIT_K_LOOP || in->op == FRIT_K_IF;
    switch (in->op) {
    case FRIT_K_LOOP:
        frit_text_printf(p->text, "for (i64 v%d = v%d; v%d < v%d; v%d++) {", value, in->a, value, in->b, value);
        break;
    case FRIT_K_IF: expand(p, in, "if (A) {"); break;
    case FRIT_K_WHILE: expand(p, in, "if (!A) break;"); break;
    case FRIT_K_END: expand(p, in, "}"); break;
    case FRIT_K_SET: expand(p, in, "A = B;"); break;
    case FRIT_K_SWAP_LANES:
        frit_text_printf(p->text, "%s v%d; SWAP(v%d, v%d, %" PRId64 ", cells_%s)", type_name(in->type), value, value,
                         in->a, in->immediate, type_name(in->type));
        break;
    case FRIT_K_STORE:
        if (in->access.count < p->kernel->lanes)
            frit_text_printf(p->text, "if (LANE < %d) ", in->access.count);
        print_element(p, in, type_of(p, in->c));
        expand(p, in, " = C;");
        break;
    default:
        if (p->is_prefetching && p->prefetch[value] == FRIT_FILLS_TILE)
            frit_text_printf(p->text, "tile%d[TILE_COLUMN][TILE_ROW] = ", value);
        else if (p->spaces[value])
            frit_text_printf(p->text, "%s char *v%d = ", p->spaces[value], value);
        else
            frit_text_printf(p->text, "%s v%d = ", type_name(in->type), value);
        print_expression(p, value, in);
        frit_text_printf(p->text, ";");
    }
    frit_text_printf(p->text, "\n");
}

static void print_table(const printer *p, frit_value value, const frit_instruction *in) {
    frit_text_printf(p->text, "\nTABLE u64 %s[] = {", table_name(p, value));
    frit_str table = p->kernel->tables[in->immediate];
    for (size_t at = 0; at < table.size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, table.data + at, (size_t)frit_min(sizeof word, (int64_t)(table.size - at)));
        frit_text_printf(p->text, "0x%" PRIX64 "ul,", word);
    }
    frit_text_printf(p->text, "};");
}

/* A tile's rows have a spare cell, so that the cells of a column are in different banks. */
static void print_prefetch(printer p) {
    for (frit_value value = 1; value < p.kernel->count; value++)
        if (p.prefetch[value] == FRIT_FILLS_TILE)
            frit_text_printf(p.text, "  LOCAL %s tile%d[%d][%d];\n", type_name(type_of(&p, value)), value,
                             FRIT_TILE_SIDE, FRIT_TILE_SIDE + 1);
    frit_text_printf(p.text, "  const int TILE_ROW = LANE / %d, TILE_COLUMN = LANE %% %d;\n  {\n", FRIT_TILE_SIDE,
                     FRIT_TILE_SIDE);
    p.is_prefetching = true;
    p.depth++;
    for (frit_value value = 1; value < p.kernel->count; value++)
        if (p.prefetch[value])
            print_statement(&p, value, &p.kernel->instructions[value]);
    frit_text_printf(p.text, "  }\n  BARRIER;\n");
}

/* Finds the addresses' kinds of memory, and prints the tables. */
static void find_spaces(printer *p) {
    p->spaces = FRIT_ARRAY(p->arena, const char *, p->kernel->count);
    for (frit_value value = 1; value < p->kernel->count; value++) {
        const frit_instruction *in = &p->kernel->instructions[value];
        if (in->op == FRIT_K_ADD || in->op == FRIT_K_SUB)
            p->spaces[value] = p->spaces[in->a] ? p->spaces[in->a] : p->spaces[in->b];
        if (in->op == FRIT_K_ARGUMENT && in->immediate < p->array_count)
            p->spaces[value] = p->stage && p->stage->slots.at[in->immediate] < 0 ? own_space : "GLOBAL";
        if (in->op == FRIT_K_TABLE) {
            p->spaces[value] = "CONSTANT";
            print_table(p, value, in);
        }
    }
}

const char *frit_print_gpu_stage(frit_arena *arena, frit_text *text, int number, const frit_gpu_stage *stage,
                                 int depth) {
    printer p = {text, arena, &stage->kernel, number, stage->slots.count, 1, depth, .stage = stage};
    find_spaces(&p);
    frit_text body = {.arena = arena};
    p.text = &body;
    for (frit_value value = 1; value < p.kernel->count; value++)
        if (p.spaces[value] != own_space)
            print_statement(&p, value, &p.kernel->instructions[value]);
    return frit_text_str(&body).data;
}

void frit_print_gpu_kernel(frit_text *text, int number, const frit_kernel *kernel, int array_count, int group_size,
                           const frit_prefetch_role *prefetch) {
    frit_arena *arena = frit_arena_child(text->arena);
    printer p = {text, arena, kernel, number, array_count, group_size, 1, .prefetch = prefetch};
    find_spaces(&p);
    unsigned swapped = 0;
    for (frit_value value = 1; value < kernel->count; value++) {
        const frit_instruction *in = &kernel->instructions[value];
        swapped |= in->op == FRIT_K_SWAP_LANES ? in->type : 0;
    }
    frit_begin_gpu_kernel(text, number, array_count, group_size);
    for (unsigned type = FRIT_T_I32; type <= FRIT_T_F64; type *= 2)
        if (swapped & type)
            frit_text_printf(text, "  LOCAL %s cells_%s[%d];\n", type_name(type), type_name(type), kernel->lanes);
    if (prefetch)
        print_prefetch(p);
    for (frit_value value = 1; value < kernel->count; value++)
        print_statement(&p, value, &kernel->instructions[value]);
    frit_text_printf(text, "}\n");
    frit_arena_end(arena);
}
