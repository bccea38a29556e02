#include "passes/attention/algebra.h"

#include "ops/scalar.h"

#include <math.h>

enum { X, L, G, D, FIRST_OTHER };
enum { MOST_DEPTH = 40, MOST_POWER = 8, BUDGET = 600 /* Of nodes, for each formula. */ };

typedef struct monomial {
    double coefficient;
    int8_t powers[FRIT_MOST_SYMBOLS];
} monomial;

typedef struct polynomial {
    monomial at[FRIT_MOST_MONOMIALS];
    int count;
    bool is_unknown; /* It outgrew a limit. */
} polynomial;

static const polynomial unknown = {.is_unknown = true};

static bool nearly_cancel(double x, double y) {
    return fabs(x + y) <= 1e-12 * fabs(x);
}

static void add_monomial(polynomial *p, monomial term) {
    for (monomial *own = p->at; own < p->at + p->count; own++) {
        if (memcmp(own->powers, term.powers, sizeof term.powers) != 0)
            continue;
        if (nearly_cancel(own->coefficient, term.coefficient))
            *own = p->at[--p->count];
        else
            own->coefficient += term.coefficient;
        return;
    }
    p->is_unknown |= p->count == FRIT_MOST_MONOMIALS || !isfinite(term.coefficient);
    if (!p->is_unknown && term.coefficient != 0)
        p->at[p->count++] = term;
}

static polynomial number(double value) {
    polynomial p = {0};
    add_monomial(&p, (monomial){.coefficient = value});
    return p;
}

static polynomial power_of(int symbol, int power) {
    polynomial p = number(1);
    if (symbol < 0)
        return unknown;
    p.at[0].powers[symbol] = (int8_t)power;
    return p;
}

/* x + factor * y */
static polynomial plus(polynomial x, double factor, polynomial y) {
    x.is_unknown |= y.is_unknown;
    for (int i = 0; i < y.count; i++) {
        y.at[i].coefficient *= factor;
        add_monomial(&x, y.at[i]);
    }
    return x;
}

static polynomial times(const frit_algebra *a, polynomial x, polynomial y) {
    polynomial product = {.is_unknown = x.is_unknown || y.is_unknown};
    for (int i = 0; i < x.count * y.count; i++) {
        monomial term = x.at[i / y.count];
        term.coefficient *= y.at[i % y.count].coefficient;
        for (int s = 0; s < a->symbol_count; s++) {
            int power = term.powers[s] + y.at[i % y.count].powers[s];
            product.is_unknown |= power > MOST_POWER || power < -MOST_POWER;
            term.powers[s] = (int8_t)(a->symbols[s].kind == FRIT_SYMBOL_VALUE ? power : power > 0);
        }
        add_monomial(&product, term);
    }
    return product;
}

static polynomial reciprocal(const frit_algebra *a, polynomial p) {
    if (p.is_unknown || p.count != 1)
        return unknown;
    p.at[0].coefficient = 1 / p.at[0].coefficient;
    for (int s = 0; s < a->symbol_count; s++) {
        p.is_unknown |= p.at[0].powers[s] && a->symbols[s].kind != FRIT_SYMBOL_VALUE;
        p.at[0].powers[s] = (int8_t)-p.at[0].powers[s];
    }
    return p;
}

/* Returns -1 if there is no room for another. */
static int symbol_for(frit_algebra *a, frit_unknown wanted) {
    for (int s = FIRST_OTHER; s < a->symbol_count; s++)
        if (a->symbols[s].kind == wanted.kind && frit_same_labelled(a->symbols[s].value, wanted.value))
            return s;
    if (a->symbol_count == FRIT_MOST_SYMBOLS)
        return -1;
    a->symbols[a->symbol_count] = wanted;
    return a->symbol_count++;
}

static int symbol_if(frit_algebra *a, frit_labelled condition, bool value) {
    return symbol_for(a, (frit_unknown){condition, value ? FRIT_SYMBOL_IF_TRUE : FRIT_SYMBOL_IF_FALSE});
}

static polynomial opaque(frit_algebra *a, frit_labelled value) {
    return power_of(symbol_for(a, (frit_unknown){value, FRIT_SYMBOL_VALUE}), 1);
}

static bool is_number(frit_labelled origin, double value) {
    const void *element = frit_splat_of(origin.node);
    return element && frit_load_number(origin.node->type.dtype, element) == value;
}

/* Whether X is 0 wherever the conditions fail, because the last step puts minus infinity there. */
static bool are_implied_by_x(frit_algebra *a, int conditions) {
    const frit_score_step *last = a->m->step_count ? &a->m->steps[a->m->step_count - 1] : NULL;
    bool zeroes = last && last->op == FRIT_OP_SELECT && is_number(last->fill, -INFINITY);
    int symbol = zeroes ? symbol_if(a, last->operand, last->live_if) : -1;
    return !conditions || (symbol >= 0 && conditions == 1 << symbol);
}

/* Takes the monomial's conditions away, and returns a bit for each. */
static int take_conditions(const frit_algebra *a, monomial *term) {
    int conditions = 0;
    for (int s = FIRST_OTHER; s < a->symbol_count; s++) {
        if (term->powers[s] && a->symbols[s].kind != FRIT_SYMBOL_VALUE) {
            conditions |= 1 << s;
            term->powers[s] = 0;
        }
    }
    return conditions;
}

static bool claim_kept(frit_algebra *a, int conditions) {
    frit_attention_match *m = a->m;
    if (a->kept >= 0 || __builtin_popcount((unsigned)conditions) > FRIT_MOST_KEPT_CONDITIONS)
        return a->kept == conditions;
    for (int s = FIRST_OTHER; s < a->symbol_count; s++) {
        if (conditions >> s & 1) {
            m->kept[m->kept_count] = a->symbols[s].value;
            m->kept_if[m->kept_count++] = a->symbols[s].kind == FRIT_SYMBOL_IF_TRUE;
        }
    }
    a->kept = conditions;
    return true;
}

static polynomial sum_over_keys(frit_algebra *a, polynomial p) {
    polynomial sum = {.is_unknown = p.is_unknown};
    for (int i = 0; i < p.count; i++) {
        monomial term = p.at[i];
        int conditions = take_conditions(a, &term), of_g = (int)term.powers[G];
        for (int s = FIRST_OTHER; s < a->symbol_count; s++)
            if (term.powers[s] && frit_has_axis(a->symbols[s].value, FRIT_AXIS_KEY))
                return unknown;
        if (term.powers[X] != 1 || (of_g != 0 && of_g != 1) ||
            (of_g ? !claim_kept(a, conditions) : !are_implied_by_x(a, conditions)))
            return unknown;
        term.powers[X] = term.powers[G] = 0;
        term.powers[of_g ? D : L]++;
        add_monomial(&sum, term);
    }
    return sum;
}

static bool is_shifted_score(frit_attention_match *m, frit_labelled value) {
    return value.node->op == FRIT_OP_SUBTRACT &&
           frit_same_labelled(frit_operand_origin(&m->sizes, value, 0), m->scores) &&
           frit_same_labelled(frit_operand_origin(&m->sizes, value, 1), m->maximum);
}

static bool is_g(frit_attention_match *m, frit_labelled dot) {
    frit_labelled factors[2];
    return dot.axes.count == m->order.count && frit_label_factors(&m->sizes, dot, FRIT_AXIS_WIDTH, factors) &&
           frit_claim_origin(&m->values, factors[1]) && frit_claim_origin(&m->cotangent, factors[0]);
}

static polynomial expand(frit_algebra *a, frit_labelled origin, int depth);

static polynomial expand_operand(frit_algebra *a, frit_labelled value, int operand, int depth) {
    return expand(a, frit_operand_origin(&a->m->sizes, value, operand), depth + 1);
}

static polynomial expand_select(frit_algebra *a, frit_labelled value, int depth) {
    frit_axis_sizes *sizes = &a->m->sizes;
    for (int taken = 1; taken <= 2; taken++)
        if (is_number(frit_operand_origin(sizes, value, 3 - taken), 0))
            return times(a, expand_operand(a, value, taken, depth),
                         power_of(symbol_if(a, frit_operand_origin(sizes, value, 0), taken == 1), 1));
    return unknown;
}

static polynomial expand_binary(frit_algebra *a, frit_labelled value, int depth) {
    polynomial x = expand_operand(a, value, 0, depth), y = expand_operand(a, value, 1, depth);
    frit_op op = value.node->op;
    return op == FRIT_OP_ADD || op == FRIT_OP_SUBTRACT ? plus(x, op == FRIT_OP_ADD ? 1 : -1, y)
                                                       : times(a, x, op == FRIT_OP_DIVIDE ? reciprocal(a, y) : y);
}

/* It is X, or as the exponential of a log-softmax it is exp(scores - maximum - log(L)) = X / L. */
static polynomial expand_exponential(frit_algebra *a, frit_labelled exponent, int depth) {
    frit_axis_sizes *sizes = &a->m->sizes;
    if (is_shifted_score(a->m, exponent))
        return power_of(X, 1);
    if (exponent.node->op != FRIT_OP_SUBTRACT || !is_shifted_score(a->m, frit_operand_origin(sizes, exponent, 0)))
        return unknown;
    frit_labelled logarithm = frit_operand_origin(sizes, exponent, 1);
    if (logarithm.node->op != FRIT_OP_LOG)
        return unknown;
    polynomial y = expand_operand(a, logarithm, 0, depth), difference = plus(y, -1, power_of(L, 1));
    return difference.is_unknown || difference.count ? unknown : times(a, power_of(X, 1), power_of(L, -1));
}

static polynomial expand_op(frit_algebra *a, frit_labelled value, int depth) {
    frit_axis_sizes *sizes = &a->m->sizes;
    frit_labelled terms;
    switch (value.node->op) {
    case FRIT_OP_ADD:
    case FRIT_OP_SUBTRACT:
    case FRIT_OP_MULTIPLY:
    case FRIT_OP_DIVIDE: return expand_binary(a, value, depth);
    case FRIT_OP_NEGATE: return plus(number(0), -1, expand_operand(a, value, 0, depth));
    case FRIT_OP_SELECT: return expand_select(a, value, depth);
    case FRIT_OP_CONVERT:
        if (value.node->operands[0]->type.dtype == FRIT_BOOL)
            return power_of(symbol_if(a, frit_operand_origin(sizes, value, 0), true), 1);
        return expand_operand(a, value, 0, depth);
    case FRIT_OP_EXP: return expand_exponential(a, frit_operand_origin(sizes, value, 0), depth);
    case FRIT_OP_DOT: return is_g(a->m, value) ? power_of(G, 1) : unknown;
    case FRIT_OP_RESULT: {
        if (!frit_label_reduced(sizes, value, FRIT_OP_ADD, &terms))
            return unknown;
        polynomial p = expand(a, frit_origin_of(sizes, terms), depth + 1);
        return terms.axes.count == value.axes.count ? p : sum_over_keys(a, p);
    }
    default: return unknown;
    }
}

/* What cannot be expanded is a symbol of its own, which no formula has unless it cancels. */
static polynomial expand(frit_algebra *a, frit_labelled origin, int depth) {
    const frit_node *node = origin.node;
    if (!frit_is_attention_dtype(node->type.dtype) || depth > MOST_DEPTH || a->budget-- <= 0)
        return unknown;
    if (frit_splat_of(node))
        return number(frit_load_number(node->type.dtype, frit_splat_of(node)));
    /* A scale is not expanded. With no outer axis the scalars also include sums over the keys, which are. */
    bool is_scale = false;
    for (int i = 0; i < a->m->step_count; i++)
        is_scale |= !origin.axes.count && a->m->steps[i].operand.node == node;
    polynomial p = is_scale ? unknown : expand_op(a, origin, depth);
    return p.is_unknown ? opaque(a, origin) : p;
}

static polynomial derivative_of(frit_algebra *a, const frit_score_step *step) {
    switch (step->op) {
    case FRIT_OP_MULTIPLY: return expand(a, step->operand, 0);
    case FRIT_OP_DIVIDE: return reciprocal(a, expand(a, step->operand, 0));
    case FRIT_OP_SELECT: return power_of(symbol_if(a, step->operand, step->live_if), 1);
    case FRIT_OP_TANH: return plus(number(1), -1, times(a, opaque(a, step->result), opaque(a, step->result)));
    default: return number(1);
    }
}

static polynomial polynomial_for(frit_algebra *a, frit_attention_formula formula) {
    if (formula == FRIT_IS_SUM)
        return power_of(L, 1);
    polynomial kept = a->kept < 0 ? unknown : number(1);
    for (int s = FIRST_OTHER; a->kept > 0 && s < a->symbol_count; s++)
        kept.at[0].powers[s] = (int8_t)(a->kept >> s & 1);
    polynomial weights = times(a, power_of(X, 1), power_of(L, formula == FRIT_IS_EXPONENTIALS ? 0 : -1));
    if (formula == FRIT_IS_WEIGHTS || formula == FRIT_IS_EXPONENTIALS)
        return times(a, weights, kept);
    polynomial p =
        times(a, weights, plus(times(a, power_of(G, 1), kept), -1, times(a, power_of(D, 1), power_of(L, -1))));
    for (const frit_score_step *step = a->m->steps; step < a->m->steps + a->m->step_count; step++)
        if (formula == FRIT_IS_PRODUCT_GRADIENT || (step->op == FRIT_OP_SELECT && a->m->masking == FRIT_FILL_REPLACES))
            p = times(a, p, derivative_of(a, step));
    return p;
}

frit_algebra frit_begin_algebra(frit_attention_match *m) {
    return (frit_algebra){m, .symbol_count = FIRST_OTHER, .kept = -1};
}

bool frit_follows_formula(frit_algebra *a, frit_labelled value, frit_attention_formula formula, double *factor) {
    a->budget = BUDGET;
    polynomial actual = expand(a, frit_origin_of(&a->m->sizes, value), 0);
    if (actual.is_unknown || !actual.count)
        return false;
    monomial first = actual.at[0];
    bool is_forward = formula == FRIT_IS_WEIGHTS || formula == FRIT_IS_EXPONENTIALS;
    if (is_forward && (first.powers[X] != 1 || actual.count != 1 || !claim_kept(a, take_conditions(a, &first))))
        return false;
    a->budget = BUDGET;
    polynomial expected = polynomial_for(a, formula);
    for (int i = 0; !expected.is_unknown && i < expected.count; i++) {
        if (memcmp(expected.at[i].powers, actual.at[0].powers, sizeof first.powers) != 0)
            continue;
        *factor = first.coefficient / expected.at[i].coefficient;
        polynomial difference = plus(actual, -*factor, expected);
        return !difference.is_unknown && !difference.count;
    }
    return false;
}
