/* An *excerpt* is an aligned copy of a large constant in a program's bytes. Whatever else needs those bytes, such as
 * the program's saved form or its image's, refers to the excerpt, so that a model's weights are held once. */
#ifndef FRIT_BASE_EXCERPTS_H
#define FRIT_BASE_EXCERPTS_H

#include "base/table.h"
#include "base/text.h"

typedef struct frit_excerpt {
    size_t offset, size;
    const char *copy;
} frit_excerpt;

/* Empty when zeroed, apart from the arena, which holds the lists. */
typedef struct frit_excerpts {
    frit_arena *arena;
    FRIT_VECTOR(frit_excerpt *) all;
    frit_table by_copy, by_offset;
} frit_excerpts;

/* Notes that `copy` has the same bytes as `part`, if that is large and lies in the program. */
void frit_note_excerpt(frit_excerpts *excerpts, frit_str program, frit_str part, const char *copy);
/* The copy of this part of the program, which is made if there is none yet. */
const char *frit_take_excerpt(frit_excerpts *excerpts, frit_str program, frit_str part);
/* The excerpt that is exactly these bytes, or NULL. */
const frit_excerpt *frit_find_excerpt(const frit_excerpts *excerpts, frit_str copy);

/* A program's bytes, in pieces. */
typedef struct frit_pieces {
    const frit_str *at;
    int count;
    size_t size;
} frit_pieces;

/* Copies all of the program but its excerpts, which the pieces share. */
frit_pieces frit_keep_around_excerpts(frit_arena *arena, frit_str program, const frit_excerpts *excerpts);
/* Fills `pieces.size` bytes. */
void frit_join_pieces(frit_pieces pieces, char *bytes);

#endif
