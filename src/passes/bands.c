/* A matrix is likely to be banded if it is a function of the distance between positions, and of no array:
 *
 *     dot(max(0, 1 - abs(iota[i] - scale * iota[j])), image)   ->   the same, with banded_operand 1
 */
#include "passes/bands.h"

enum { MOST_NODES = 200 };

typedef struct sources {
    const frit_node *seen[MOST_NODES];
    int count;
    bool has_distance;
} sources;

static bool is_made_of_positions(sources *s, const frit_node *x) {
    for (int i = 0; i < s->count; i++)
        if (s->seen[i] == x)
            return true;
    if (x->op == FRIT_OP_IOTA || (x->op != FRIT_OP_REDUCE && frit_type_elements(x->type) == 1))
        return true;
    bool is_plain =
        frit_has_trait(x, FRIT_TRAIT_ELEMENTWISE | FRIT_TRAIT_VIEW) || frit_producer_of(x)->op == FRIT_OP_REDUCE;
    if (s->count == MOST_NODES || !is_plain)
        return false;
    s->seen[s->count++] = x;
    s->has_distance |= x->op == FRIT_OP_ABS && x->type.shape.count == 2;
    for (int k = 0; k < x->operand_count; k++)
        if (!is_made_of_positions(s, x->operands[k]))
            return false;
    return true;
}

bool frit_mark_banded_operand(const frit_match *m) {
    for (int side = 0; m->library && side < 2; side++) {
        const frit_node *x = m->node->operands[side];
        sources s;
        s.count = 0;
        s.has_distance = false;
        if (x->type.dtype != FRIT_F32 || x->type.shape.count != 2 || !is_made_of_positions(&s, x) || !s.has_distance)
            continue;
        frit_node dot = *m->node;
        frit_dot_attrs attrs = *dot.attrs.dot;
        attrs.banded_operand = side + 1;
        dot.attrs.dot = &attrs;
        return frit_replace(m, frit_build(m->b, dot));
    }
    return false;
}
