/* Encodes the machine IR as x86-64 bytes, with the function's frame, its jumps and its constants. */
#include "backends/cpu/jit/layout.h"
#include "backends/cpu/jit/x86/encode.h"
#include "backends/cpu/jit/x86/x86.h"

enum {
    /* The unit in which instructions are fetched. */
    LOOP_ALIGNMENT = 32,
    /* As the System V convention passes them. */
    ARGUMENTS = X86_RDI,
    FRAME = X86_RSI,
    TRAP = 0xCC,
};

/* In the allocator's order. Those from FIRST_PRESERVED on are callee-saved. A kernel with MULX reserves the first. */
static const uint8_t integer_registers[] = {X86_RDX, X86_RAX, X86_RCX, 8, 9, 10, 11, X86_RBX, X86_RBP, 12, 13, 14, 15};
enum { FIRST_PRESERVED = 7 };

/* A fixup: a 32-bit relative offset that is filled in at the end. */
typedef struct reference {
    int at;
    int from;   /* The end of its instruction. */
    int target; /* A label, or a constant's number. */
} reference;

typedef struct assembler {
    frit_code_layout layout;
    int vector_bytes;
    int reserved;        /* How many integer registers the allocator does not have. */
    int *constant_bytes; /* How much of each constant is read. */
    FRIT_VECTOR(reference) jumps, constants;
} assembler;

static void put(assembler *a, const frit_x86_instruction *in) {
    frit_reserve_code(&a->layout, X86_MAX_INSTRUCTION_BYTES);
    a->layout.code.count = (int)(frit_x86_encode(a->layout.code.at + a->layout.code.count, in) - a->layout.code.at);
}

/* With the memory operand at a value's home. */
static void put_at_home(assembler *a, frit_x86_instruction *in, frit_home home) {
    in->rm = in->index = X86_ABSENT;
    if (home.area != FRIT_AREA_CONSTANTS) {
        in->base = home.area == FRIT_AREA_FRAME ? FRAME : ARGUMENTS;
        in->displacement = home.at;
        put(a, in);
        return;
    }
    in->base = X86_RIP;
    put(a, in);
    int bytes = in->splat ? 8 : frit_x86_span(frit_x86_forms[in->form].memory, in->bytes);
    a->constant_bytes[home.at] = (int)frit_max(a->constant_bytes[home.at], frit_max(bytes, 8));
    FRIT_PUSH(a->layout.m->arena, a->constants,
              (reference){a->layout.code.count - frit_x86_immediate_bytes(in) - 4, a->layout.code.count, home.at});
}

/* Whether the home is a constant that repeats an element of 4 or 8 bytes. */
static bool repeats(const assembler *a, frit_home home, int bytes) {
    if (home.area != FRIT_AREA_CONSTANTS)
        return false;
    const char *data = (const char *)a->layout.m->constants.at[home.at]->words;
    return memcmp(data, data + bytes, (size_t)(FRIT_ALIGNMENT - bytes)) == 0;
}

static int real_register(const assembler *a, int bank, int number) {
    if (number < 0)
        return number == FRIT_MEMORY ? X86_ABSENT : 0;
    /* Mask register 0 stands for no mask. */
    return bank == FRIT_BANK_INTEGER ? integer_registers[a->reserved + number] : number + (bank == FRIT_BANK_MASK);
}

/* Sets no flags. */
static void put_load(assembler *a, frit_x86_instruction *in, int bank, frit_home home) {
    int64_t word = home.area == FRIT_AREA_CONSTANTS ? (int64_t)a->layout.m->constants.at[home.at]->words[0] : INT64_MAX;
    bool is_splat = bank == FRIT_BANK_VECTOR && repeats(a, home, 8);
    if (bank == FRIT_BANK_INTEGER && word >= INT32_MIN && word <= INT32_MAX) {
        put(a, &(frit_x86_instruction){.form = X86_MOV_IMMEDIATE, .rm = in->reg, .immediate = (int32_t)word});
    } else if (is_splat && word == 0) {
        put(a,
            &(frit_x86_instruction){.form = X86_VXORPS, .bytes = 16, .reg = in->reg, .vvvv = in->reg, .rm = in->reg});
    } else {
        in->form = is_splat ? X86_VPBROADCASTQ : in->form;
        put_at_home(a, in, home);
    }
}

static void put_move(frit_code_layout *layout, const frit_allocated_op *move) {
    assembler *a = (assembler *)layout;
    static const frit_x86_form loads[] = {X86_MOV, X86_VMOVUPS, X86_KMOVQ};
    static const frit_x86_form stores[] = {X86_MOV_STORE, X86_VMOVUPS_STORE, X86_KMOVQ_STORE};
    frit_x86_instruction in = {.form = loads[move->bank],
                               .bytes = move->bank == FRIT_BANK_VECTOR ? a->vector_bytes : 16,
                               .reg = real_register(a, move->bank, move->out),
                               .rm = real_register(a, move->bank, move->in[0])};
    if (move->out == FRIT_MEMORY) {
        in.form = stores[move->bank];
        in.reg = in.rm;
        put_at_home(a, &in, move->home);
    } else if (move->in[0] == FRIT_MEMORY) {
        put_load(a, &in, move->bank, move->home);
    } else {
        put(a, &in);
    }
}

/* a * b + c, where the result is one of the three, and another may be in memory. */
static void arrange_fused(frit_x86_instruction *in, int out, const int *sources) {
    enum { TO_213 = X86_VFMADD213PS - X86_VFMADD132PS, TO_231 = X86_VFMADD231PS - X86_VFMADD132PS };
    int x = sources[0] == out ? sources[1] : sources[0];
    int y = sources[0] == out || sources[1] == out ? sources[2] : sources[1];
    bool overwrites_factor = sources[0] == out || sources[1] == out;
    in->form += !overwrites_factor ? TO_231 : x == X86_ABSENT ? 0 : TO_213;
    in->reg = out;
    in->vvvv = x == X86_ABSENT ? y : x;
    in->rm = x == X86_ABSENT ? x : y;
}

/* Puts the result and the sources in the fields of the encoding. */
static void arrange(frit_x86_instruction *in, int out, const int *sources) {
    const frit_x86_form_info *form = &frit_x86_forms[in->form];
    bool tied = form->traits & X86_TIED;
    bool swapped = form->traits & X86_COMMUTES && (tied ? sources[0] != out : sources[0] == X86_ABSENT);
    int first = sources[swapped];
    int second = sources[!swapped];
    if (form->traits & X86_FUSED) {
        arrange_fused(in, out, sources);
    } else if (form->reg >= X86_EXTENSION) {
        in->vvvv = form->vvvv ? out : 0;
        in->rm = first;
    } else if (form->traits & (X86_REVERSED | X86_COMPARES)) {
        in->reg = first;
        in->rm = form->traits & X86_REVERSED ? out : second;
    } else {
        in->reg = out;
        in->vvvv = !form->vvvv ? 0 : tied ? second : first;
        in->rm = form->vvvv && tied ? sources[2] : form->vvvv || tied ? second : first;
        in->immediate = form->traits & X86_FOURTH ? sources[2] : in->immediate;
    }
}

static void put_instruction(frit_code_layout *layout, const frit_allocated_op *placed) {
    assembler *a = (assembler *)layout;
    const frit_machine_op *op = placed->op;
    const frit_register_info *registers = a->layout.m->registers.at;
    int inputs[FRIT_INPUTS];
    for (int i = 0; i < FRIT_INPUTS; i++)
        inputs[i] = op->in[i] ? real_register(a, registers[frit_max(op->in[i], 0)].bank, placed->in[i]) : 0;
    int out = op->out ? real_register(a, registers[op->out].bank, placed->out) : X86_ABSENT;
    frit_x86_instruction in = {.form = op->form,
                               .bytes = op->bytes,
                               .base = inputs[FRIT_IN_BASE],
                               .index = op->in[FRIT_IN_INDEX] ? inputs[FRIT_IN_INDEX] : X86_ABSENT,
                               .scale = op->scale,
                               .displacement = op->displacement,
                               .mask = inputs[FRIT_IN_MASK],
                               .immediate = op->immediate};
    if (op->form == X86_MULX) {
        /* One factor is implicit. With both results in one register, it gets the high half of the product. */
        put(a, &(frit_x86_instruction){.form = X86_MOV, .reg = X86_RDX, .rm = inputs[0]});
        inputs[0] = out;
    }
    arrange(&in, out, inputs);
    if (placed->home.area == FRIT_AREA_NONE) {
        put(a, &in);
        return;
    }
    const frit_x86_form_info *form = &frit_x86_forms[in.form];
    in.splat = in.bytes == 64 && form->traits & X86_SPLATS && repeats(a, placed->home, form->w == X86_W0 ? 4 : 8);
    put_at_home(a, &in, placed->home);
}

static void put_jump(frit_code_layout *layout, int condition, int label) {
    assembler *a = (assembler *)layout;
    static const uint8_t codes[] = {
        [FRIT_IF_EQUAL] = 4, [FRIT_IF_UNEQUAL] = 5, [FRIT_IF_LESS] = 12, [FRIT_IF_NOT_LESS] = 13};
    int back = a->layout.labels[label] - (a->layout.code.count + 2);
    if (condition != FRIT_ALWAYS && a->layout.labels[label] >= 0 && back >= INT8_MIN) {
        frit_put_bytes(&a->layout, (uint8_t[]){0x70 | codes[condition], (uint8_t)back}, 2);
        return;
    }
    if (condition == FRIT_ALWAYS)
        frit_put_bytes(&a->layout, (uint8_t[5]){0xE9}, 5);
    else
        frit_put_bytes(&a->layout, (uint8_t[6]){0x0F, 0x80 | codes[condition]}, 6);
    FRIT_PUSH(a->layout.m->arena, a->jumps, (reference){a->layout.code.count - 4, a->layout.code.count, label});
}

static void align_loop(frit_code_layout *layout) {
    static const uint8_t nops[8][8] = {{0x90},
                                       {0x66, 0x90},
                                       {0x0F, 0x1F},
                                       {0x0F, 0x1F, 0x40},
                                       {0x0F, 0x1F, 0x44},
                                       {0x66, 0x0F, 0x1F, 0x44},
                                       {0x0F, 0x1F, 0x80},
                                       {0x0F, 0x1F, 0x84}};
    while (layout->code.count % LOOP_ALIGNMENT) {
        int size = (int)frit_min(8, LOOP_ALIGNMENT - layout->code.count % LOOP_ALIGNMENT);
        frit_put_bytes(layout, nops[size - 1], size);
    }
}

static void preserve(assembler *a, frit_x86_form form, int number) {
    if (a->layout.allocation.used[FRIT_BANK_INTEGER] << a->reserved >> number & 1)
        put(a, &(frit_x86_instruction){.form = form, .rm = integer_registers[number]});
}

static bool has_form(const frit_machine_function *m, frit_x86_form form) {
    for (int i = 1; i < m->ops.count; i++)
        if (m->ops.at[i].form == form)
            return true;
    return false;
}

static void put_function(assembler *a) {
    static const uint8_t vzeroupper_and_return[] = {0xC5, 0xF8, 0x77, 0xC3}, sfence[] = {0x0F, 0xAE, 0xF8};
    for (int i = FIRST_PRESERVED; i < (int)FRIT_COUNT(integer_registers); i++)
        preserve(a, X86_PUSH, i);
    frit_put_usual_path(&a->layout);
    /* Streaming stores are not ordered with the one that tells other threads of their end. */
    if (has_form(a->layout.m, X86_VMOVNTPS))
        frit_put_bytes(&a->layout, sfence, sizeof sfence);
    for (int i = FRIT_COUNT(integer_registers) - 1; i >= FIRST_PRESERVED; i--)
        preserve(a, X86_POP, i);
    frit_put_bytes(&a->layout, vzeroupper_and_return, sizeof vzeroupper_and_return);
    frit_put_rare_scopes(&a->layout);
}

static void resolve(assembler *a, const reference *references, int count, const int *targets) {
    for (int i = 0; i < count; i++) {
        int32_t distance = targets[references[i].target] - references[i].from;
        memcpy(a->layout.code.at + references[i].at, &distance, sizeof distance);
    }
}

/* The largest come first, so each is aligned to its size. */
static void put_constants(assembler *a) {
    int *offsets = FRIT_ARRAY(a->layout.m->arena, int, a->layout.m->constants.count);
    while (a->constants.count && a->layout.code.count % FRIT_ALIGNMENT)
        frit_put_bytes(&a->layout, (uint8_t[]){TRAP}, 1);
    for (int bytes = FRIT_ALIGNMENT; bytes >= 8; bytes /= 2) {
        for (int i = 0; i < a->layout.m->constants.count; i++) {
            if (a->constant_bytes[i] == bytes) {
                offsets[i] = a->layout.code.count;
                frit_put_bytes(&a->layout, a->layout.m->constants.at[i]->words, bytes);
            }
        }
    }
    resolve(a, a->constants.at, a->constants.count, offsets);
}

frit_machine_code frit_x86_assemble(frit_machine_function *m, frit_isa isa, int vector_bytes) {
    static const frit_code_writer writer = {put_move, put_instruction, put_jump, align_loop};
    assembler a = {.vector_bytes = vector_bytes, .constant_bytes = FRIT_ARRAY(m->arena, int, m->constants.count)};
    a.reserved = has_form(m, X86_MULX);
    bool has_evex = isa == FRIT_ISA_AVX512;
    const frit_bank_shape banks[FRIT_BANK_COUNT] = {
        [FRIT_BANK_INTEGER] = {(int)FRIT_COUNT(integer_registers) - a.reserved, 8},
        [FRIT_BANK_VECTOR] = {has_evex ? 32 : 16, vector_bytes},
        [FRIT_BANK_MASK] = {has_evex ? 7 : 0, 8},
    };
    a.layout = frit_begin_code_layout(m, banks, &writer);
    put_function(&a);
    resolve(&a, a.jumps.at, a.jumps.count, a.layout.labels);
    size_t instruction_bytes = (size_t)a.layout.code.count;
    put_constants(&a);
    return (frit_machine_code){a.layout.code.at, (size_t)a.layout.code.count, instruction_bytes,
                               (size_t)a.layout.allocation.frame_bytes};
}
