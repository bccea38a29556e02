#include "api/aot/shapes.h"

#include "report/words.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_SHAPES = 64, MOST_NESTING = 32, LONGEST_QUOTE = 200 };

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

typedef struct symbol {
    frit_str name;
    FRIT_VECTOR(int64_t) values;
    int64_t value; /* In the current combination. */
    bool is_used;
} symbol;

typedef FRIT_VECTOR(symbol) symbol_list;

/* Of one size. Doubles hold any size exactly, and cannot wrap around. */
typedef struct evaluation {
    frit_arena *arena;
    symbol_list symbols;
    const char *whole, *next;
    int depth;
} evaluation;

static symbol *find_symbol(symbol_list symbols, frit_str name) {
    for (int i = 0; i < symbols.count; i++)
        if (frit_str_equal(symbols.at[i].name, name))
            return &symbols.at[i];
    return NULL;
}

static _Noreturn void refuse_choice(frit_arena *arena, const char *choice) {
    frit_fail(FRIT_INVALID_ARGUMENT,
              "--shape: expected each name once, with its sizes, as in rows=1,8,64, but got '%s'",
              frit_printable(arena, frit_str_of(choice), LONGEST_QUOTE));
}

static symbol_list read_choice(frit_arena *arena, const char *choice) {
    symbol_list symbols = {0};
    int64_t combinations = 1;
    for (const char *next = choice; *next; next += strspn(next, " ")) {
        symbol one = {.name = {next, strspn(next, LETTERS)}};
        next += one.name.size;
        if (!one.name.size || *next != '=' || find_symbol(symbols, one.name))
            refuse_choice(arena, choice);
        do {
            char *end = NULL;
            int64_t value = isdigit((unsigned char)next[1]) ? strtoll(next + 1, &end, 10) : -1;
            if (!end || value > INT32_MAX || frit_ints_find((frit_ints){one.values.at, one.values.count}, value) >= 0)
                refuse_choice(arena, choice);
            FRIT_PUSH(arena, one.values, value);
            next = end;
        } while (*next == ',' && one.values.count <= MOST_SHAPES);
        if ((combinations *= one.values.count) > MOST_SHAPES)
            frit_fail(FRIT_INVALID_ARGUMENT, "--shape: a library has at most %d entry points", MOST_SHAPES);
        if (*next && *next != ' ')
            refuse_choice(arena, choice);
        FRIT_PUSH(arena, symbols, one);
    }
    return symbols;
}

static bool accept(evaluation *e, char wanted) {
    e->next += strspn(e->next, " ");
    bool is_there = *e->next == wanted;
    e->next += is_there && wanted;
    return is_there;
}

static void require(const evaluation *e, bool holds) {
    if (!holds)
        frit_fail(FRIT_INVALID_ARGUMENT, "the export has the size '%s', which gives no size with these values",
                  frit_printable(e->arena, frit_str_of(e->whole), LONGEST_QUOTE));
}

static double evaluate_sum(evaluation *e);

/* The name and the opening parenthesis have been read. */
static double evaluate_call(evaluation *e, frit_str name) {
    require(e, ++e->depth < MOST_NESTING);
    double x = evaluate_sum(e), y = name.size && accept(e, ',') ? evaluate_sum(e) : NAN;
    require(e, accept(e, ')') && (!name.size || !isnan(y)));
    e->depth--;
    if (frit_str_is(name, "floordiv") || frit_str_is(name, "mod"))
        return *name.data == 'f' ? floor(x / y) : x - y * floor(x / y);
    if (frit_str_is(name, "max") || frit_str_is(name, "min"))
        return name.data[1] == 'a' ? fmax(x, y) : fmin(x, y);
    require(e, !name.size);
    return x;
}

static double evaluate_atom(evaluation *e) {
    e->next += strspn(e->next, " ");
    frit_str name = {e->next, strspn(e->next, LETTERS)};
    e->next += name.size;
    if (name.size && strspn(name.data, "0123456789") == name.size)
        return (double)strtoll(name.data, NULL, 10);
    if (accept(e, '('))
        return evaluate_call(e, name);
    require(e, name.size);
    symbol *found = find_symbol(e->symbols, name);
    if (!found)
        frit_fail(FRIT_INVALID_ARGUMENT,
                  "the export has the symbolic size %.*s; give its values, as in --shape %.*s=1,8", FRIT_STR_ARG(name),
                  FRIT_STR_ARG(name));
    found->is_used = true;
    return (double)found->value;
}

static double evaluate_product(evaluation *e) {
    double product = accept(e, '-') ? -1 : 1;
    do {
        double base = evaluate_atom(e);
        product *= accept(e, '^') ? pow(base, evaluate_atom(e)) : base;
    } while (accept(e, '*'));
    return product;
}

/* A minus sign is left for the product that it starts. */
static double evaluate_sum(evaluation *e) {
    double sum = evaluate_product(e);
    while (accept(e, '+') || *e->next == '-')
        sum += evaluate_product(e);
    return sum;
}

static int64_t evaluate(frit_arena *arena, symbol_list symbols, frit_str expression) {
    const char *text = frit_str_copy(arena, expression).data;
    evaluation e = {arena, symbols, text, .next = text};
    double size = evaluate_sum(&e);
    require(&e, accept(&e, '\0') && size >= 0 && size <= INT32_MAX);
    return (int64_t)size;
}

/* The module's parameters that are the function's arguments come last. */
static const frit_type *bind_parameters(frit_arena *arena, const frit_exported *exported,
                                        const frit_declared_signature *declared, symbol_list symbols) {
    frit_type *parameters = FRIT_COPY(arena, frit_type, declared->parameters, declared->parameter_count);
    for (int i = 0, kept = exported->kept_count - declared->parameter_count; i < declared->parameter_count;
         i++, kept++) {
        int64_t *shape = FRIT_COPY(arena, int64_t, parameters[i].shape.at, parameters[i].shape.count);
        int argument = kept < 0 ? -1 : frit_kept_argument(exported, kept);
        for (int d = 0; d < parameters[i].shape.count; d++)
            if (shape[d] == FRIT_ANY_SIZE)
                shape[d] = evaluate(arena, symbols, frit_exported_size(exported, argument, d));
        parameters[i].shape.at = shape;
    }
    return parameters;
}

frit_chosen_shapes frit_choose_shapes(frit_arena *arena, const frit_exported *exported,
                                      const frit_declared_signature *declared, const char *choice) {
    symbol_list symbols = read_choice(arena, choice);
    frit_chosen_shapes shapes = {0};
    for (int64_t rest = 0; !rest;) {
        frit_text suffix = {.arena = arena};
        rest = shapes.count;
        for (symbol *s = symbols.at; s && s < symbols.at + symbols.count; rest /= s++->values.count) {
            FRIT_ASSERT(s->values.at);
            s->value = s->values.at[rest % s->values.count];
            frit_text_printf(&suffix, "_%.*s%" PRId64, FRIT_STR_ARG(s->name), s->value);
        }
        if (!rest)
            FRIT_PUSH(
                arena, shapes,
                (frit_chosen_shape){frit_text_str(&suffix).data, bind_parameters(arena, exported, declared, symbols)});
    }
    for (int i = 0; symbols.at && i < symbols.count; i++)
        if (!symbols.at[i].is_used)
            frit_fail(FRIT_INVALID_ARGUMENT, "--shape: no argument of the export has the symbolic size %.*s",
                      FRIT_STR_ARG(symbols.at[i].name));
    return shapes;
}
