/* Writes values as polynomials, so that a softmax or its gradient is recognised by what it equals and not by its
 * spelling. The symbols, for one row, are:
 *
 *   X = exp(scores - maximum)       L = sum(X)
 *   G = cotangent . values          D = sum(X G), or under dropout sum(X G kept)
 *
 * and one for each other value or condition that comes up. Powers may be negative. A sum over the keys must be one of
 * those two, so the gradient that flows through the maximum comes to sum(X G / L - X D / L^2) = D / L - L D / L^2 = 0.
 * Conversions between floats count as exact. */
#ifndef FRIT_PASSES_ATTENTION_ALGEBRA_H
#define FRIT_PASSES_ATTENTION_ALGEBRA_H

#include "passes/attention/match.h"

enum { FRIT_MOST_SYMBOLS = 24, FRIT_MOST_MONOMIALS = 12 };

typedef struct frit_unknown {
    frit_labelled value;
    enum { FRIT_SYMBOL_VALUE, FRIT_SYMBOL_IF_FALSE, FRIT_SYMBOL_IF_TRUE } kind; /* The last two are 0 or 1. */
} frit_unknown;

typedef struct frit_algebra {
    frit_attention_match *m;
    frit_unknown symbols[FRIT_MOST_SYMBOLS];
    int symbol_count, budget;
    int kept; /* A bit for the symbol of each condition on the weights; -1 until those are known. */
} frit_algebra;

/* What a value may be. */
typedef enum frit_attention_formula {
    FRIT_IS_WEIGHTS,          /* X kept / L */
    FRIT_IS_EXPONENTIALS,     /* X kept */
    FRIT_IS_SUM,              /* L */
    FRIT_IS_SCORE_GRADIENT,   /* X G kept / L - X D / L^2, times the selects that come after the bias */
    FRIT_IS_PRODUCT_GRADIENT, /* X G kept / L - X D / L^2, times the derivative of each step */
} frit_attention_formula;

frit_algebra frit_begin_algebra(frit_attention_match *m);
/* Whether the value is the formula times a constant, which it writes. It may set the match's values and cotangent, and
 * what dropout keeps. */
bool frit_follows_formula(frit_algebra *a, frit_labelled value, frit_attention_formula formula, double *factor);

#endif
