/* Tabulation. A value that depends only on a few bits of one vector, and on values that are the same in all lanes, can
 * be computed once for every pattern of those bits, a pattern in each lane. A permute then looks it up. With 16 lanes:
 *
 *     mul(convert(sub(and(x, 15), 8)), scale)   ->   t = mul(convert(sub(lane, 8)), scale);  permute t, x
 *
 * It gives the same bits. It pays when many vectors share the table, as the codes of a group share its scale. */
#ifndef FRIT_LOWER_TABULATE_H
#define FRIT_LOWER_TABULATE_H

#include "lower/emit.h"

/* Returns an equal value, in which the largest such parts are looked up. */
frit_value frit_tabulate(frit_emitter *e, frit_value value);
/* Looks the numbers up, modulo its size, in a table of one vector or, unless `second` is 0, of two. */
frit_value frit_emit_lookup(frit_emitter *e, frit_value first, frit_value second, frit_value numbers);

#endif
