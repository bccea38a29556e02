/* Every form, at every vector length, with every register in each field and many addresses, as objdump reads it. */
#include "backends/cpu/jit/listing.h"
#include "backends/cpu/jit/x86/encode.h"

#include <ctype.h>
#include <stdlib.h>

static const char *const ids[] = {
#define FRIT_FORM(id, ...) #id,
#include "backends/cpu/jit/x86/forms.def"
#undef FRIT_FORM
};

/* One that objdump does not print as part of a comparison's name. */
enum { IMMEDIATE = 0x55 };

static bool is_vector(int field) {
    return field >= X86_FULL && field <= X86_XMM;
}

static void print_register(frit_text *text, int field, int number, int bytes) {
    static const char *const old[] = {"ax", "cx", "dx", "bx", "sp", "bp", "si", "di"};
    int span = field == X86_XMM ? 16 : frit_x86_span(field, bytes);
    if (is_vector(field))
        frit_text_printf(text, "%cmm%d", span == 64 ? 'z' : span == 32 ? 'y' : 'x', number);
    else if (field == X86_MASK)
        frit_text_printf(text, "k%d", number);
    else if (number < 8)
        frit_text_printf(text, "%c%s", field == X86_R32 ? 'e' : 'r', old[number & 7]);
    else
        frit_text_printf(text, "r%d%s", number, field == X86_R32 ? "d" : "");
}

static void print_address(frit_text *text, const frit_x86_instruction *in, const frit_x86_form_info *form) {
    static const char *const sizes[] = {"BYTE", "WORD", "DWORD", "QWORD", "XMMWORD", "YMMWORD", "ZMMWORD"};
    if (in->splat)
        frit_text_printf(text, "%s BCST ", form->w == X86_W0 ? "DWORD" : "QWORD");
    else if (in->form != X86_LEA)
        frit_text_printf(text, "%s PTR ", sizes[__builtin_ctz((unsigned)frit_x86_span(form->memory, in->bytes))]);
    frit_text_printf(text, in->base == X86_RIP ? "[rip" : "[");
    if (in->base != X86_RIP)
        print_register(text, X86_R64, in->base, 0);
    if (in->index != X86_ABSENT) {
        frit_text_printf(text, "+");
        print_register(text, X86_R64, in->index, 0);
        frit_text_printf(text, "*%d", in->scale);
    }
    if (in->displacement || (in->base & 7) == X86_RBP)
        frit_text_printf(text, "%c0x%llx", in->displacement < 0 ? '-' : '+', llabs(in->displacement));
    frit_text_printf(text, "]");
}

static void print_mnemonic(frit_text *text, const frit_x86_instruction *in, bool is_evex) {
    const char *name = ids[in->form];
    if (is_evex && (in->form == X86_VROUNDPS || in->form == X86_VROUNDPD))
        name = in->form == X86_VROUNDPS ? "VRNDSCALEPS" : "VRNDSCALEPD";
    if (is_evex && (in->form == X86_VINSERTF128 || in->form == X86_VEXTRACTF128))
        name = in->form == X86_VINSERTF128 ? "VINSERTF32X4" : "VEXTRACTF32X4";
    for (; *name && *name != '_'; name++)
        frit_text_printf(text, "%c", tolower(*name));
}

static const char *describe(frit_arena *arena, const frit_x86_instruction *in, bool is_evex) {
    const frit_x86_form_info *form = &frit_x86_forms[in->form];
    frit_text text = {.arena = arena};
    print_mnemonic(&text, in, is_evex);
    const int fields[] = {form->reg < X86_EXTENSION ? form->reg : X86_NO, form->vvvv, form->rm};
    const int numbers[] = {in->reg, in->vvvv, in->rm};
    bool reversed = form->traits & X86_REVERSED;
    int printed = 0;
    for (int k = 0; k < 3; k++) {
        int i = reversed ? 2 - k : k;
        if (i < 2 && fields[i] == X86_NO)
            continue;
        frit_text_printf(&text, printed++ ? "," : " ");
        if (numbers[i] == X86_ABSENT)
            print_address(&text, in, form);
        else
            print_register(&text, fields[i], numbers[i], in->bytes);
        if (printed == 1 && in->mask)
            frit_text_printf(&text, "{k%d}%s", in->mask, reversed || form->traits & X86_MERGES ? "" : "{z}");
    }
    if (form->traits & X86_FOURTH) {
        frit_text_printf(&text, ",");
        print_register(&text, X86_FULL, in->immediate, in->bytes);
    } else if (form->traits & (X86_IMM8 | X86_IMM32)) {
        frit_text_printf(&text, ",0x%llx", (unsigned long long)(int64_t)in->immediate);
    }
    return frit_text_str(&text).data;
}

static void add(test_listing *l, frit_x86_instruction in) {
    uint8_t bytes[X86_MAX_INSTRUCTION_BYTES];
    uint8_t *end = frit_x86_encode(bytes, &in);
    frit_text_append(&l->code, (frit_str){(const char *)bytes, (size_t)(end - bytes)});
    FRIT_PUSH(l->code.arena, l->expected, describe(l->code.arena, &in, bytes[0] == 0x62));
}

static int register_count(const frit_x86_form_info *form, int field) {
    if (field == X86_NO || field >= X86_EXTENSION)
        return 0;
    return field == X86_MASK ? 8 : is_vector(field) && form->encodings & X86_EVEX ? 32 : 16;
}

static void add_registers(test_listing *l, frit_x86_instruction in) {
    const frit_x86_form_info *form = &frit_x86_forms[in.form];
    int *numbers[] = {&in.reg, &in.vvvv, &in.rm};
    const int fields[] = {form->reg, form->vvvv, form->rm};
    for (int i = 0; i < 3; i++) {
        int kept = *numbers[i];
        for (*numbers[i] = 0; *numbers[i] < register_count(form, fields[i]); ++*numbers[i])
            add(l, in);
        *numbers[i] = kept;
    }
}

static void add_addresses(test_listing *l, frit_x86_instruction in) {
    static const int32_t displacements[] = {0,    1,    -4,   64,   127,   128,       -128,
                                            -129, 2032, 8128, 8192, -8192, INT32_MAX, INT32_MIN};
    in.rm = X86_ABSENT;
    for (int i = 0; i < 32; i++) {
        in.base = i % 16;
        in.index = i < 16 || (i + 3) % 16 == X86_RSP ? X86_ABSENT : (i + 3) % 16;
        in.scale = 1 << i % 4;
        in.displacement = displacements[(size_t)(i + in.form) % FRIT_COUNT(displacements)];
        add(l, in);
    }
    in.base = X86_RIP;
    in.index = X86_ABSENT;
    in.displacement = 0x1240;
    add(l, in);
}

static bool takes_mask(frit_x86_form form) {
    return (form >= X86_VMOVUPS && form <= X86_VMOVDQU8_STORE) || form == X86_VBLENDMPS || form == X86_VBLENDMPD;
}

static void add_form(test_listing *l, frit_x86_form id, int bytes) {
    const frit_x86_form_info *form = &frit_x86_forms[id];
    frit_x86_instruction in = {.form = id,
                               .bytes = bytes,
                               .reg = form->reg < X86_EXTENSION,
                               .vvvv = form->vvvv ? 2 : 0,
                               .rm = form->rm ? 3 : X86_ABSENT,
                               .index = X86_ABSENT,
                               .immediate = form->traits & X86_FOURTH ? 13 : IMMEDIATE};
    add_registers(l, in);
    for (int i = 0; i < 3 && form->traits & X86_IMM32; i++) {
        in.immediate = (int32_t[]){-128, 128, INT32_MIN}[i];
        add(l, in);
    }
    if (form->memory == X86_NO)
        return;
    add_addresses(l, in);
    if (is_vector(form->reg) && form->encodings == X86_BOTH) {
        in.reg = 25;
        add_addresses(l, in);
    }
    if (takes_mask(id)) {
        in.mask = 1 + bytes / 11;
        add_addresses(l, in);
    }
    in.splat = form->traits & X86_SPLATS;
    if (in.splat)
        add_addresses(l, in);
}

TEST(forms_disassemble_as_meant) {
    if (system("objdump --help 2>/dev/null | grep -q i386:x86-64") != 0)
        test_skip("GNU objdump for x86-64 is not installed");
    test_listing l = {.code.arena = arena};
    for (frit_x86_form id = 0; id < X86_FORM_COUNT; id++) {
        const frit_x86_form_info *form = &frit_x86_forms[id];
        int shortest = form->traits & X86_ONLY_64 ? 64 : form->traits & X86_FROM_32 ? 32 : 16;
        int longest = form->reg != X86_FULL && form->rm != X86_FULL ? 16 : form->encodings & X86_EVEX ? 64 : 32;
        for (int bytes = shortest; bytes <= longest; bytes *= 2)
            add_form(&l, id, bytes);
    }
    test_check_listing(&l, "objdump -m i386:x86-64 -M intel", "#");
}
