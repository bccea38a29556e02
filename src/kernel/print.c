/* A kernel as text, one instruction a line, indented by scope: `v7 = load.f32 v1, v5, +64 [8 x 4 bytes, stride 4]`. */
#include "kernel/kernel.h"

#include <inttypes.h>

static const char *type_name(frit_value_type type) {
    switch (type) {
    case FRIT_T_INDEX: return "index";
    case FRIT_T_I32: return "i32";
    case FRIT_T_I64: return "i64";
    case FRIT_T_F32: return "f32";
    case FRIT_T_F64: return "f64";
    default: return "?";
    }
}

static void print_constant(frit_text *text, const frit_instruction *in) {
    union {
        int64_t wide_bits;
        double wide;
        int32_t narrow_bits;
        float narrow;
    } pun = {.wide_bits = in->immediate};
    if (in->type == FRIT_T_F64) {
        frit_text_printf(text, " %.17g (0x%016" PRIX64 ")", pun.wide, (uint64_t)in->immediate);
    } else if (in->type == FRIT_T_F32) {
        pun.narrow_bits = (int32_t)in->immediate;
        frit_text_printf(text, " %.9g (0x%08" PRIX32 ")", pun.narrow, (uint32_t)in->immediate);
    } else {
        frit_text_printf(text, " %" PRId64, in->immediate);
    }
}

static void print_access(frit_text *text, const frit_instruction *in) {
    if (in->immediate)
        frit_text_printf(text, ", %+" PRId64, in->immediate);
    frit_text_printf(text, " [%d x %d bytes", in->access.count, in->access.bytes);
    if (in->op != FRIT_K_GATHER)
        frit_text_printf(text, ", stride %" PRId64, in->access.stride);
    frit_text_printf(text, "]");
}

static void print_details(frit_text *text, const frit_instruction *in) {
    static const char *const roundings[] = {"even", "down", "up", "to_zero"};
    switch (in->op) {
    case FRIT_K_CONSTANT: print_constant(text, in); break;
    case FRIT_K_ARGUMENT:
    case FRIT_K_TABLE: frit_text_printf(text, " %" PRId64, in->immediate); break;
    case FRIT_K_ROUND: frit_text_printf(text, ", %s", roundings[in->immediate & 3]); break;
    case FRIT_K_QUOTIENT:
    case FRIT_K_SHIFT_DOWN:
    case FRIT_K_SWAP_LANES: frit_text_printf(text, ", %" PRId64, in->immediate); break;
    case FRIT_K_VARIABLE: frit_text_printf(text, "%s", in->varying ? ", varying" : ""); break;
    case FRIT_K_PREFETCH: frit_text_printf(text, ", %+" PRId64, in->immediate); break;
    case FRIT_K_LOAD:
    case FRIT_K_GATHER:
    case FRIT_K_STORE:
        print_access(text, in);
        frit_print(text, in->streams ? " streaming" : "");
        break;
    default: break;
    }
}

static void print_instruction(frit_text *text, const frit_instruction *in, frit_value value) {
    if (in->type)
        frit_text_printf(text, "v%d = ", value);
    for (const char *letter = frit_opcodes[in->op].name; *letter; letter++)
        frit_text_printf(text, "%c", *letter == '_' ? '_' : *letter - 'A' + 'a');
    if (in->type)
        frit_text_printf(text, ".%s", type_name(in->type));
    const frit_value operands[] = {in->a, in->b, in->c};
    for (size_t i = 0; i < FRIT_COUNT(operands); i++)
        if (operands[i])
            frit_text_printf(text, "%s v%d", i ? "," : "", operands[i]);
    print_details(text, in);
}

void frit_print_kernel(frit_text *text, const frit_kernel *kernel) {
    frit_text_printf(text, "kernel of %d lanes\n", kernel->lanes);
    int depth = 1;
    for (frit_value i = 1; i < kernel->count; i++) {
        const frit_instruction *in = &kernel->instructions[i];
        depth -= in->op == FRIT_K_END;
        frit_text_printf(text, "%*s", 2 * depth, "");
        print_instruction(text, in, i);
        frit_text_printf(text, "\n");
        depth += in->op == FRIT_K_LOOP || in->op == FRIT_K_IF;
    }
}
