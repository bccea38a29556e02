/* The text reader's internal interface. It is a recursive-descent parser with no separate lexer, because MLIR's tokens
 * depend on their context, as in `2x3xf32`. Each function that reads something first skips white space and comments. */
#ifndef FRIT_IMPORT_TEXT_PARSER_H
#define FRIT_IMPORT_TEXT_PARSER_H

#include "base/table.h"
#include "import/mlir.h"

/* What a name stands for. Its sigil is part of it, so all kinds share one table. */
typedef struct frit_text_symbol {
    frit_str name;
    frit_mlir_value *values; /* Of `%name`, while it is in scope. */
    int value_count;
    frit_mlir_attr *attr;         /* Of `#name`. */
    frit_mlir_location *location; /* Of `#name` too, which locations may use before it is defined. */
    const frit_mlir_type *type;   /* Of `!name`, and of a type's own spelling. */
    frit_mlir_name op;            /* Of an op's name. */
    frit_str resource;            /* Of a resource's name. */
} frit_text_symbol;

typedef struct frit_resource_use {
    frit_mlir_attr *attr;
    const frit_text_symbol *symbol;
    const char *where;
} frit_resource_use;

/* `%name:count` */
typedef struct frit_result_group {
    frit_str name;
    int count;
} frit_result_group;

typedef struct frit_parser {
    frit_arena *arena, *module_arena;
    frit_str program, source_name;
    const char *next, *end;
    const char *counted, *line_start; /* Lines have been counted up to here. */
    int line, depth, op_count;
    frit_table symbols;
    FRIT_VECTOR(frit_text_symbol *) in_scope;
    FRIT_VECTOR(frit_result_group) groups; /* Of the ops that are being read, the outermost first. */
    FRIT_VECTOR(frit_resource_use) resource_uses;
} frit_parser;

/* ---- scanner.c ---- */

_Noreturn void frit_parser_raise(const frit_parser *p, const char *where, frit_status error);
#define frit_syntax_error(p, where, ...) \
    frit_parser_raise((p), (where), frit_errorf(FRIT_INVALID_ARGUMENT, __VA_ARGS__))
/* Says that `what` should have come next, and what did. */
_Noreturn void frit_expected(frit_parser *p, const char *what);

/* The next character, or NUL at the end. */
char frit_peek(frit_parser *p);
/* Where the next token starts. */
const char *frit_here(frit_parser *p);
/* A token that ends in a letter matches only a whole word. */
bool frit_accept(frit_parser *p, const char *token);
void frit_expect(frit_parser *p, const char *token);
/* Drives a loop over items with commas between: `for (int i = 0; frit_next_item(p, i, "]"); i++)`. */
bool frit_next_item(frit_parser *p, int index, const char *closer);
/* Adds 1 to `depth`, and raises if that is too deep. The caller subtracts it again. */
void frit_descend(frit_parser *p);
/* Skips from an opening bracket to the one that closes it. */
void frit_skip_brackets(frit_parser *p);

bool frit_at_word(frit_parser *p);
frit_str frit_scan_word(frit_parser *p);
/* `%name`, `#name`, `!name` or `^name`, with the sigil. */
frit_str frit_scan_sigil_name(frit_parser *p, char sigil);
frit_str frit_scan_string(frit_parser *p);
/* A word or a string. */
frit_str frit_scan_key(frit_parser *p);
/* The value of a hexadecimal digit, or -1. */
int frit_hex_digit(char c);

frit_text_symbol *frit_symbol_named(frit_parser *p, frit_str name);
/* The location of the next token. Calls must come in the order of the text, since lines are counted as it goes. */
frit_mlir_location *frit_place_here(frit_parser *p);

/* ---- literals.c ---- */

int64_t frit_parse_count(frit_parser *p);
/* A number or a boolean. If `typed`, its type may follow a colon. */
frit_mlir_attr *frit_parse_number(frit_parser *p, bool typed);
/* Each of these three follows its keyword: `dense`, `array` or `dense_resource`. */
frit_mlir_attr *frit_parse_dense(frit_parser *p);
frit_mlir_attr *frit_parse_array(frit_parser *p);
frit_mlir_attr *frit_parse_resource_use(frit_parser *p);
/* Follows `{-#`. */
void frit_parse_resources(frit_parser *p);
void frit_resolve_resources(frit_parser *p);

/* ---- types.c ---- */

typedef FRIT_VECTOR(const frit_mlir_type *) frit_type_list;

const frit_mlir_type *frit_parse_type(frit_parser *p);
/* One or more types with commas between, or else any number of them in parentheses, as a tuple. */
const frit_mlir_type *frit_parse_types(frit_parser *p);
/* What follows an arrow: one type, or any number in parentheses, as a tuple. */
const frit_mlir_type *frit_parse_result_types(frit_parser *p);

/* ---- quantization.c ---- */

/* Follows `!quant.uniform`. */
const frit_mlir_type *frit_parse_quantized_type(frit_parser *p);

/* ---- attributes.c ---- */

frit_mlir_attr *frit_parse_attr(frit_parser *p);
/* A value as pretty forms and structs write it: numbers have no type, and nested lists are flattened. */
frit_mlir_attr *frit_parse_bare_value(frit_parser *p);
frit_str frit_parse_symbol(frit_parser *p);
/* Adds the entries of a dictionary, if one comes next. */
void frit_parse_entries(frit_parser *p, frit_mlir_entries *entries);
/* `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]` */
/* '<' (name '=' attribute),* '>' */
frit_mlir_attr *frit_parse_dot_algorithm(frit_parser *p);
void frit_parse_convolution_dimensions(frit_parser *p, frit_mlir_entries *entries);
/* Returns NULL if no `loc(...)` comes next. */
frit_mlir_location *frit_parse_location(frit_parser *p);

/* ---- shardy.c ---- */

frit_mlir_attr *frit_parse_mesh(frit_parser *p);
/* Follows the attribute's name. Returns NULL if it is none of those that Frit reads. */
frit_mlir_attr *frit_parse_shardy_attr(frit_parser *p, frit_str name);
void frit_parse_shardy_op(frit_parser *p, frit_mlir_op *op);

/* ---- text.c ---- */

typedef struct frit_argument {
    frit_str name;
    const frit_mlir_type *type;
    frit_mlir_location *location;
} frit_argument;

typedef FRIT_VECTOR(frit_argument) frit_argument_list;

frit_mlir_name *frit_op_name(frit_parser *p, frit_str name);
frit_mlir_value *frit_parse_value(frit_parser *p);
void frit_parse_operand(frit_parser *p, frit_mlir_op *op);
/* `(%a, %b)` */
void frit_parse_operands(frit_parser *p, frit_mlir_op *op);
/* `%name: type`, with the attributes that may follow if `attrs` is not NULL. */
frit_argument frit_parse_argument(frit_parser *p, frit_mlir_entries *attrs);
/* `(%a: type, %b: type)` */
frit_argument_list frit_parse_arguments(frit_parser *p);
/* Adds a region, whose arguments are these, or else those of its block's label. */
void frit_parse_region(frit_parser *p, frit_mlir_op *op, frit_argument_list arguments);
/* Adds those of `({...}, {...})`, if that comes next. */
void frit_parse_regions(frit_parser *p, frit_mlir_op *op);
/* Gives the op results of these types. */
void frit_set_results(frit_parser *p, frit_mlir_op *op, const frit_mlir_type *const *types, int count);
/* What follows an op's colon. Without an arrow, the types end with those of the results that have been named. */
void frit_parse_signature(frit_parser *p, frit_mlir_op *op);

/* ---- pretty.c ---- */

/* Reads what follows the op's name. `op->result_count` starts as the number of results that have been named. */
void frit_parse_pretty_op(frit_parser *p, frit_mlir_op *op);

#endif
