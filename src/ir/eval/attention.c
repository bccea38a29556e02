/* Attention and its gradient, by the formulas of ops/attention.h, one row at a time and in double. */
#include "ir/attention.h"

#include "ir/eval/parts.h"

#include <math.h>

#define ROLE(name) FRIT_ATTENTION_##name

typedef struct row {
    frit_attention a;
    const char *operands[FRIT_ATTENTION_ROLES];
    double *results[FRIT_ATTENTION_ROLES];
    int64_t *index;          /* Along each axis. */
    double *scores, *slopes; /* A slope is a score's derivative by the product of the query and the key. */
} row;

#define EACH_ALONG(r, axis) for ((r)->index[axis] = 0; (r)->index[axis] < (r)->a.sizes[axis]; (r)->index[axis]++)

static int64_t offset_of(const row *r, frit_attention_role role) {
    int64_t offset = 0;
    for (int axis = 0; axis < FRIT_ATTENTION_AXES; axis++)
        offset += r->index[axis] * r->a.arrays[role].strides[axis];
    if (role == ROLE(BIAS) && r->operands[ROLE(SHIFT)])
        offset += frit_shifted_offset(&r->a, r->operands[ROLE(SHIFT)] + offset_of(r, ROLE(SHIFT)));
    return offset;
}

static double get_or(const row *r, frit_attention_role role, double otherwise) {
    return r->operands[role] ? frit_load_number(r->a.arrays[role].dtype, r->operands[role] + offset_of(r, role))
                             : otherwise;
}

static double get(const row *r, frit_attention_role role) {
    return get_or(r, role, 0);
}

static void add(const row *r, frit_attention_role role, double term) {
    if (r->results[role])
        r->results[role][offset_of(r, role) / frit_dtypes[r->a.arrays[role].dtype].bytes] += term;
}

static double inner_product(const row *r, frit_attention_role x, frit_attention_role y, int axis) {
    double sum = 0;
    EACH_ALONG (r, axis)
        sum += get(r, x) * get(r, y);
    return sum;
}

static double add_rounding(const row *r, double score, double term) {
    return frit_decode_float(r->a.bias_dtype, frit_encode_float(r->a.bias_dtype, score + term));
}

static bool is_live(const row *r) {
    double key = (double)r->index[FRIT_AXIS_KEY];
    return key >= get(r, ROLE(FIRST)) && key < get_or(r, ROLE(END), INFINITY) && get_or(r, ROLE(MASK), 1) != 0;
}

static void find_score(const row *r) {
    double slope = get(r, ROLE(SCALE)), fill = get(r, ROLE(FILL));
    double score = slope * inner_product(r, ROLE(QUERIES), ROLE(KEYS), FRIT_AXIS_DEPTH);
    if (r->operands[ROLE(CAP)]) {
        slope *= get(r, ROLE(CAP)) * (1 - tanh(score) * tanh(score));
        score = get(r, ROLE(CAP)) * tanh(score);
    }
    if (!is_live(r) && r->a.masking == FRIT_FILL_BEFORE_BIAS)
        score = fill;
    if (r->operands[ROLE(BIAS)])
        score = add_rounding(r, score, get(r, ROLE(BIAS)));
    if (!is_live(r) && r->a.masking != FRIT_FILL_BEFORE_BIAS)
        score = r->a.masking == FRIT_FILL_ADDS ? add_rounding(r, score, fill) : fill;
    r->scores[r->index[FRIT_AXIS_KEY]] = (float)score;
    r->slopes[r->index[FRIT_AXIS_KEY]] = slope;
}

static void attend(const row *r) {
    double maximum = -INFINITY, sum = 0;
    for (int64_t j = 0; j < r->a.sizes[FRIT_AXIS_KEY]; j++)
        maximum = fmax(maximum, r->scores[j]);
    for (int64_t j = 0; j < r->a.sizes[FRIT_AXIS_KEY]; j++)
        sum += exp(r->scores[j] - maximum);
    add(r, ROLE(MAXIMUM), maximum);
    add(r, ROLE(SUM), sum);
    EACH_ALONG (r, FRIT_AXIS_KEY) {
        double weight = get_or(r, ROLE(KEPT), 1) != 0 ? exp(r->scores[r->index[FRIT_AXIS_KEY]] - maximum) / sum : 0;
        EACH_ALONG (r, FRIT_AXIS_WIDTH)
            add(r, ROLE(OUTPUT), weight * get(r, ROLE(VALUES)));
    }
}

static void pull_back(const row *r) {
    EACH_ALONG (r, FRIT_AXIS_KEY) {
        int64_t j = r->index[FRIT_AXIS_KEY];
        bool is_kept = get_or(r, ROLE(KEPT), 1) != 0;
        double weight = exp(r->scores[j] - get(r, ROLE(MAXIMUM))) / get(r, ROLE(SUM));
        double of_weight = is_kept ? inner_product(r, ROLE(COTANGENT), ROLE(VALUES), FRIT_AXIS_WIDTH) : 0;
        double of_score = weight * (of_weight - get(r, ROLE(DELTA)));
        double of_product = is_live(r) || r->a.masking == FRIT_FILL_ADDS ? of_score * r->slopes[j] : 0;
        add(r, ROLE(BIAS_GRADIENT), is_live(r) || r->a.masking != FRIT_FILL_REPLACES ? of_score : 0);
        EACH_ALONG (r, FRIT_AXIS_WIDTH)
            add(r, ROLE(VALUE_GRADIENT), (is_kept ? weight : 0) * get(r, ROLE(COTANGENT)));
        EACH_ALONG (r, FRIT_AXIS_DEPTH) {
            add(r, ROLE(QUERY_GRADIENT), of_product * get(r, ROLE(KEYS)));
            add(r, ROLE(KEY_GRADIENT), of_product * get(r, ROLE(QUERIES)));
        }
    }
}

void frit_eval_attention(const frit_evaluation *e) {
    row r = {0};
    frit_describe_attention_node(e->node, &r.a);
    const int64_t *roles = e->node->attrs.attention->roles.at, *result_roles = roles + e->node->operand_count;
    for (int i = 0; i < e->node->operand_count; i++)
        r.operands[roles[i]] = e->operands[i];
    for (const frit_attention_pick *pick = r.a.picks; pick < r.a.picks + r.a.pick_count; pick++)
        r.operands[pick->role] += frit_picked_offset(pick, e->operands[pick->position]);
    for (int i = 0; i < e->node->result_count; i++)
        r.results[result_roles[i]] = FRIT_ARRAY(e->scratch, double, frit_type_elements(e->node->result_types[i]));
    r.scores = FRIT_ARRAY(e->scratch, double, r.a.sizes[FRIT_AXIS_KEY]);
    r.slopes = FRIT_ARRAY(e->scratch, double, r.a.sizes[FRIT_AXIS_KEY]);

    int64_t index[FRIT_ATTENTION_AXES] = {0};
    r.index = index;
    FRIT_EACH_INDEX (cursor, ((frit_ints){r.a.sizes + FRIT_AXIS_OUTER, FRIT_ATTENTION_AXES - FRIT_AXIS_OUTER})) {
        memcpy(index + FRIT_AXIS_OUTER, cursor.index, sizeof(int64_t) * (size_t)cursor.shape.count);
        EACH_ALONG (&r, FRIT_AXIS_KEY)
            find_score(&r);
        (r.a.is_gradient ? pull_back : attend)(&r);
    }
    for (int i = 0; i < e->node->result_count; i++)
        for (int64_t place = 0, count = frit_type_elements(e->node->result_types[i]); place < count; place++)
            frit_store_number(e->node->result_types[i].dtype, frit_result_at(e, i, place),
                              r.results[result_roles[i]][place]);
}
