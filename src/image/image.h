/* A program image: what the compiler makes, and all that the runtime sees of a program.
 *
 * It is a few flat tables. Their records hold no pointers and no graph nodes, and refer to each other by index. So the
 * image that has just been compiled and the one that is read from a file are the same, and one loader runs both.
 * Nothing in it depends on the number of threads.
 *
 *   facts.main -> steps -> buffers
 *                       -> kernel calls -> kernels -> code
 *                       -> types and attributes, for an operation that the library or a handler computes
 *                       -> blocks -> steps
 *
 * No record has padding, so that equal images have equal bytes. */
#ifndef FRIT_IMAGE_IMAGE_H
#define FRIT_IMAGE_IMAGE_H

#include "image/buffers.h"

/* Consecutive entries of a table. A "list" is a slice of `numbers`, and a "string" one of `data`. */
typedef struct frit_image_slice {
    int64_t first, count;
} frit_image_slice;

typedef struct frit_image_type {
    int64_t dtype;
    frit_image_slice shape; /* A list. */
} frit_image_type;

/* A parameter or a result. The parameters come first, and value i has type i. */
typedef struct frit_image_value {
    frit_image_slice layout;      /* A list of its dimensions from major to minor; empty if it is row-major. */
    frit_image_slice memory_kind; /* A string, as JAX names it. It may be empty. */
    frit_image_slice name;        /* Of a parameter, for messages. It may be empty. */
    int64_t is_donated;           /* Of a parameter. */
    int64_t alias;                /* Of a result: the donated parameter whose memory it overwrites, or -1. */
} frit_image_value;

/* A frit_attribute. A dictionary's entries come before the dictionary. */
typedef struct frit_image_attribute {
    int64_t kind, type;
    frit_image_slice name, bytes; /* Strings. */
    frit_image_slice entries;
} frit_image_attribute;

enum { FRIT_MAX_GRID_RANK = 3 };

typedef enum frit_kernel_form {
    FRIT_MACHINE_CODE,
    FRIT_KERNEL_IR, /* An array of frit_instruction, for the interpreter. */
    FRIT_DEVICE_SOURCE,
} frit_kernel_form;

/* A host kernel is called as `kernel(arguments, frame)`. Its arguments are the addresses of its arrays, then so many
 * more words as these say, and then the addresses of its tables. */
enum {
    FRIT_NEST_WORDS = 2 * FRIT_MAX_GRID_RANK, /* Where to begin and end in each dimension of the grid. */
    FRIT_COMPARATOR_WORDS = 1,                /* Room for the result. */
};

/* A small loop's arrays are all the image's buffers, so its arguments are the executor's own table of addresses. */
enum frit_small_loop_word {
    FRIT_WORD_END,    /* The value of a parallel loop's counter at which it stops. */
    FRIT_WORD_CANCEL, /* The address of a byte that ends the loop when it is set. */
    FRIT_WORD_PAUSE,  /* Likewise for one that pauses it after a trip. The next call goes on from there. */
    FRIT_WORD_PAUSED, /* The address of a byte that the kernel then sets, */
    FRIT_WORD_ROOM,   /* and room for that. */
    FRIT_SMALL_LOOP_WORDS,
};

typedef struct frit_host_kernel {
    frit_image_slice code;     /* In `code`, aligned to FRIT_ALIGNMENT. */
    int64_t instruction_bytes; /* Of machine code. Its own constants follow these. */
    int64_t lanes, frame_bytes;
    frit_image_slice tables; /* A list of pairs, each of which is a string. */
    int64_t first_table;     /* The argument that is the address of the first. */
    int64_t grid_rank, grid[FRIT_MAX_GRID_RANK];
    int64_t grain; /* A stage's grid is its rows, and then perhaps the parts of a row, of so many elements each. */
    double cycles; /* An estimate, for the whole grid. */
    int64_t repeats_work; /* Each call does some of the same work, so a thread should make only one. */
} frit_host_kernel;

/* A kernel in `source`, which a device's own compiler builds. */
typedef struct frit_device_kernel {
    int64_t number; /* Among those in the source. */
    int64_t groups, group_size;
} frit_device_kernel;

typedef struct frit_image_kernel {
    int64_t form;
    union {
        frit_host_kernel host;
        frit_device_kernel device;
    };
} frit_image_kernel;

/* One kernel of a fusion. It has a slot for each array that it reads, and then for each that it writes. A slot is a
 * place in the step's `arrays`, or the complement of a place in its `strip_bytes`. */
typedef struct frit_kernel_call {
    int64_t kernel;
    frit_image_slice slots; /* A list. */
    int64_t input_count;
} frit_kernel_call;

/* One term of the offset of an operand that is a slice of its buffer. It is `stride` bytes times an index. */
typedef struct frit_image_shift {
    int64_t operand, stride;
    int64_t limit;        /* The index is this; or else it is read from an array, and clamped between 0 and this. */
    int64_t start, dtype; /* That array's place in the step's `arrays`, or -1; and its type. */
} frit_image_shift;

enum { FRIT_SHIFT_NUMBERS = sizeof(frit_image_shift) / sizeof(int64_t), FRIT_PRODUCT_STAGES = 3 };

typedef enum frit_step_kind {
    FRIT_STEP_FUSION,  /* Generated kernels. */
    FRIT_STEP_LIBRARY, /* An operation that a library routine or a custom call's handler computes. */
    FRIT_STEP_COPY,
    FRIT_STEP_WHILE,
    FRIT_STEP_CASE,
    FRIT_STEP_SMALL_LOOP, /* A whole loop as one kernel, or a run of short steps within a larger loop. */
    FRIT_STEP_ABSORBED,   /* Only in an image: a step of the plan that has become part of a small loop's kernel. */
} frit_step_kind;

/* How threads share the trips of a parallel loop. */
typedef enum frit_trip_sharing {
    FRIT_SHARE_IF_EVEN, /* If there are too few, the threads had better share each step. */
    FRIT_SHARE_ALWAYS,  /* Its steps are too short for that. */
    FRIT_SHARE_RANGES,  /* It has no condition, and its body is a small loop that runs any range of the trips. */
} frit_trip_sharing;

typedef struct frit_image_step {
    int64_t kind;
    /* For messages: the op that it came from, and the user's file and line, or else the op's name in the program. */
    int64_t op, line, column;
    frit_image_slice file, name;
    /* For a step that has a routine: the list of buffers that the routine is given, and the one that is its workspace.
     */
    frit_image_slice arrays;
    int64_t workspace;
    /* Estimates: of a library call's own work, and of how often the step runs, as far as trip counts are known. */
    double flops, runs;
    union {
        /* With several strips, each strip passes through all the kernels in turn. Values between them then need only a
         * buffer of one strip for each thread, and `strip_bytes` lists the sizes of those. */
        struct {
            frit_image_slice calls, strip_bytes;
            int64_t strips;
        } fusion;
        /* The arrays and the types are those of the operands, and then those of the results. More arrays may
         * follow, for the shifts and the stages. */
        struct {
            int64_t operand_count;
            frit_image_slice types;
            frit_image_slice attributes; /* A list, as image/operations.c encodes it. */
            int64_t comparator;          /* A sort's kernel, or -1. */
            frit_image_slice shifts;     /* A list, of the numbers of each frit_image_shift. */
            /* The calls of a product's stages (library/stages.h), for its operands and its result; or -1. In their
             * slots, -1 stands for that array. */
            int64_t stages[FRIT_PRODUCT_STAGES];
        } library;
        struct {
            int64_t from, to;
        } copy;
        struct {
            int64_t condition, body; /* Blocks. */
            int64_t predicate;       /* The buffer in which the condition leaves its result. */
            frit_image_slice swaps;  /* A list of pairs of buffers, which trade addresses after each trip. */
            /* If `trips` is not 0, they are independent, and threads may share them. `counter` is the buffer of the
             * induction variable, which counts from `first`. The loop begins at the time `start`. */
            int64_t trips, first, counter, start;
            int64_t sharing; /* A frit_trip_sharing. */
            /* If not 0, the body runs so many times, and the condition never. So nothing is read from the device. */
            int64_t counted_trips;
        } loop;
        struct {
            int64_t index; /* A buffer. */
            frit_image_slice branches;
        } branch;
        struct {
            int64_t kernel, has_inner_loop;
            int64_t read_count; /* So many of the first arrays are not written. */
        } small_loop;
    };
} frit_image_step;

/* What the collectives of a program on several devices move. */
typedef struct frit_exchanges {
    uint64_t signature; /* Every process must have the same. */
    int64_t count, bytes;
} frit_exchanges;

typedef struct frit_image_facts {
    int64_t main; /* A block. */
    frit_image_slice name;
    int64_t parameter_count;
    int64_t constant_bytes; /* With each aligned to FRIT_ALIGNMENT. */
    int64_t has_effects, has_loops, has_unknown_trips;
    int64_t packs_sub_bytes; /* In its arguments and results, as ops/sub_byte.h says. */
    int64_t fitted_limit; /* The scratch that it was sliced or rematerialized to fit in; 0 if it is the fastest plan. */
    int64_t ops;          /* In the source, with calls inlined. */
    /* Estimates for one run. A loop whose trips are not known counts once. */
    double flops, transcendentals, bytes_accessed, step_runs;
    frit_exchanges exchanges;
} frit_image_facts;

/* A block is a list of steps. A step comes after all those in its blocks, and is in one block only. */
// clang-format off
#define FRIT_EACH_IMAGE_TABLE(X) \
    X(int64_t, numbers) X(frit_image_type, types) X(frit_image_value, values) X(frit_image_attribute, attributes) \
    X(frit_image_buffer, buffers) X(frit_image_step, steps) X(frit_image_slice, blocks) X(frit_kernel_call, calls) \
    X(frit_image_kernel, kernels) X(char, data) X(char, code) X(char, source)
// clang-format on

/* Says where the tables are in memory. */
typedef struct frit_image {
    frit_image_facts facts;
#define FRIT_DECLARE_TABLE(type, name) \
    struct {                           \
        const type *at;                \
        int count;                     \
    } name; /* NOLINT(bugprone-macro-parentheses) */
    FRIT_EACH_IMAGE_TABLE(FRIT_DECLARE_TABLE)
#undef FRIT_DECLARE_TABLE
    /* Where each constant is. They are left where the importer put them, since a model's weights may be among them. */
    const char *const *constants;
    bool is_code_executable; /* Where it is, as in a library. Otherwise the loader maps a copy. */
} frit_image;

static inline frit_ints frit_image_list(const frit_image *image, frit_image_slice list) {
    return (frit_ints){image->numbers.at + list.first, (int)list.count};
}

/* It is followed by a NUL. */
static inline frit_str frit_image_string(const frit_image *image, frit_image_slice string) {
    return (frit_str){image->data.at + string.first, (size_t)string.count};
}

static inline frit_ints frit_image_block(const frit_image *image, int64_t block) {
    return frit_image_list(image, image->blocks.at[block]);
}

static inline const frit_image_shift *frit_image_shifts(const frit_image *image, const frit_image_step *step) {
    return (const frit_image_shift *)frit_image_list(image, step->library.shifts).at;
}

static inline int64_t frit_count_shifts(const frit_image_step *step) {
    return step->library.shifts.count / FRIT_SHIFT_NUMBERS;
}

/* The calls of a fusion, or of a product's stages, which are next to each other. */
static inline frit_image_slice frit_calls_of(const frit_image_step *step) {
    frit_image_slice calls = step->kind == FRIT_STEP_FUSION ? step->fusion.calls : (frit_image_slice){0};
    for (int s = FRIT_PRODUCT_STAGES - 1; s >= 0 && step->kind == FRIT_STEP_LIBRARY; s--)
        if (step->library.stages[s] >= 0)
            calls = (frit_image_slice){step->library.stages[s], calls.count + 1};
    return calls;
}

/* The blocks within a step. Those of a loop are next to each other. */
static inline frit_image_slice frit_blocks_within(const frit_image_step *step) {
    if (step->kind == FRIT_STEP_WHILE)
        return (frit_image_slice){step->loop.condition, 2};
    return step->kind == FRIT_STEP_CASE ? step->branch.branches : (frit_image_slice){0};
}

static inline bool frit_has_routine(int64_t kind) {
    return kind == FRIT_STEP_FUSION || kind == FRIT_STEP_LIBRARY || kind == FRIT_STEP_SMALL_LOOP;
}

#endif
