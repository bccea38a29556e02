/* Every form, at every size, with every register in each field and the ends of each immediate, as objdump reads it. */
#include "backends/cpu/jit/arm64/encode.h"
#include "backends/cpu/jit/listing.h"

#include <stdlib.h>

static const char *const syntaxes[] = {
#define FRIT_FORM(id, bits, layout, role, syntax) syntax,
#include "backends/cpu/jit/arm64/forms.def"
#undef FRIT_FORM
};

static const char *const conditions[] = {"eq", "ne", "cs", "cc", "mi", "pl", "vs",
                                         "vc", "hi", "ls", "ge", "lt", "gt", "le"};

/* Each form is given those that it claims to fit, so a false claim shows as another number in the listing. */
static const int32_t immediates[] = {0,
                                     1,
                                     2,
                                     3,
                                     4,
                                     7,
                                     8,
                                     10,
                                     11,
                                     13,
                                     15,
                                     16,
                                     31,
                                     32,
                                     33,
                                     63,
                                     64,
                                     65,
                                     255,
                                     256,
                                     -1,
                                     -4,
                                     -256,
                                     -257,
                                     4095,
                                     4096,
                                     4097,
                                     8190,
                                     8192,
                                     16380,
                                     16384,
                                     32760,
                                     32768,
                                     65520,
                                     65535,
                                     65536,
                                     0x2ABCD,
                                     0x3FFFF,
                                     0x40000,
                                     0xFFF000,
                                     0x1000000,
                                     A64_NEAR_BYTES - 4,
                                     A64_NEAR_BYTES,
                                     -A64_NEAR_BYTES,
                                     -A64_NEAR_BYTES - 4,
                                     A64_FAR_BYTES - 4,
                                     A64_FAR_BYTES,
                                     -A64_FAR_BYTES,
                                     -A64_FAR_BYTES - 4};

static void print_immediate(frit_text *text, const frit_arm64_instruction *in, int64_t address) {
    int value = in->immediate;
    switch (frit_arm64_forms[in->form].layout) {
    case A64_BITS_LEFT: frit_text_printf(text, "#%d, #%d", (64 - value) % 64, 63 - value); break;
    case A64_IMM12:
        frit_text_printf(text, value < 4096 ? "#0x%x" : "#0x%x, lsl #12", value < 4096 ? value : value >> 12);
        break;
    case A64_IMM16:
        frit_text_printf(text, "#0x%x", value & 0xFFFF);
        if (value >> 16)
            frit_text_printf(text, ", lsl #%d", 16 * (value >> 16));
        break;
    case A64_CONDITION: frit_text_printf(text, "%s", conditions[value]); break;
    case A64_NEAR:
    case A64_FAR: frit_text_printf(text, "0x%llx", (unsigned long long)address + (unsigned long long)value); break;
    case A64_INDEXED:
        if (value)
            frit_text_printf(text, ", lsl #%d", __builtin_ctz((unsigned)in->bytes));
        break;
    case A64_WORD_LANE:
    case A64_WIDE_LANE:
    case A64_ELEMENT: frit_text_printf(text, "%d", value); break;
    default: frit_text_printf(text, "#%d", value); break;
    }
}

/* How much of the syntax from here on is an offset or a shift of 0, which is not printed. */
static size_t omitted(const char *syntax, const frit_arm64_instruction *in) {
    if (in->immediate != 0)
        return 0;
    return strcmp(syntax, ", I]") == 0 ? strlen(", I") : strcmp(syntax, ", lsl I") == 0 ? strlen(syntax) : 0;
}

static const char *describe(frit_arena *arena, const frit_arm64_instruction *in, int64_t address) {
    frit_text text = {.arena = arena};
    char size = "bhsdq"[__builtin_ctz((unsigned)in->bytes)];
    for (const char *c = syntaxes[in->form]; *c; c += 1 + omitted(c + 1, in)) {
        switch (*c) {
        case 'D': frit_text_printf(&text, "%d", in->d); break;
        case 'N': frit_text_printf(&text, "%d", in->n); break;
        case 'M': frit_text_printf(&text, "%d", in->m); break;
        case 'C': frit_text_printf(&text, "%s", conditions[in->d]); break;
        case 'E': frit_text_printf(&text, "%c", size); break;
        case 'T': frit_text_printf(&text, "%d%c", A64_VECTOR_BYTES / in->bytes, size); break;
        case 'I': print_immediate(&text, in, address); break;
        default: frit_text_printf(&text, "%c", *c); break;
        }
    }
    return frit_text_str(&text).data;
}

static void add(test_listing *l, frit_arm64_instruction in) {
    uint32_t word = frit_arm64_encode(&in);
    frit_text_append(&l->code, (frit_str){(const char *)&word, sizeof word});
    const char *expected = describe(l->code.arena, &in, l->expected.count * (int64_t)sizeof word);
    FRIT_PUSH(l->code.arena, l->expected, expected);
}

/* The last integer register has other names. */
static int value_count(const char *syntax, char field) {
    const char *at = strchr(syntax, field);
    if (!at)
        return field == 'D' && strchr(syntax, 'C') ? (int)FRIT_COUNT(conditions) : 0;
    return at[-1] == 'x' || at[-1] == 'w' ? 31 : 32;
}

static void add_form(test_listing *l, frit_arm64_form form, int bytes) {
    frit_arm64_instruction in = {.form = form, .bytes = bytes};
    int *fields[] = {&in.d, &in.n, &in.m};
    for (int i = 0; i < 3; i++)
        *fields[i] = value_count(syntaxes[form], "DNM"[i]) ? i + 1 : 0;
    for (size_t i = 0; i < FRIT_COUNT(immediates); i++) {
        if (frit_arm64_fits(frit_arm64_forms[form].layout, bytes, immediates[i])) {
            in.immediate = immediates[i];
            add(l, in);
        }
    }
    for (int i = 0; i < 3; i++) {
        int kept = *fields[i];
        for (*fields[i] = 0; *fields[i] < value_count(syntaxes[form], "DNM"[i]); ++*fields[i])
            add(l, in);
        *fields[i] = kept;
    }
}

/* Their sum, as each is a power of two. */
static int sizes_of(frit_arm64_layout layout) {
    switch (layout) {
    case A64_SIZED:
    case A64_LEFT:
    case A64_RIGHT: return 4 + 8;
    case A64_VECTOR_OFFSET:
    case A64_UNSCALED:
    case A64_INDEXED: return 1 + 2 + 4 + 8 + 16;
    case A64_ELEMENT:
    case A64_REPEATED: return 1 + 2 + 4 + 8;
    default: return 8;
    }
}

TEST(forms_disassemble_as_meant) {
    if (system("aarch64-linux-gnu-objdump --version >/dev/null 2>&1") != 0)
        test_skip("aarch64-linux-gnu-objdump is not installed; on Debian it is in binutils-aarch64-linux-gnu");
    test_listing l = {.code.arena = arena};
    for (frit_arm64_form form = 0; form < A64_FORM_COUNT; form++)
        for (int bytes = 1; bytes <= A64_VECTOR_BYTES; bytes *= 2)
            if (sizes_of(frit_arm64_forms[form].layout) & bytes)
                add_form(&l, form, bytes);
    test_check_listing(&l, "aarch64-linux-gnu-objdump -m aarch64 -M no-aliases", "//");
}
