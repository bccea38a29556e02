#include "base/excerpts.h"

#include <stdlib.h>

enum { MIN_EXCERPT_BYTES = 1 << 13 };

static bool has_copy(const void *item, const void *key) {
    const frit_excerpt *a = item, *b = key;
    return a->copy == b->copy && a->size == b->size;
}

static bool has_offset(const void *item, const void *key) {
    const frit_excerpt *a = item, *b = key;
    return a->offset == b->offset && a->size == b->size;
}

void frit_note_excerpt(frit_excerpts *excerpts, frit_str program, frit_str part, const char *copy) {
    size_t offset = (uintptr_t)part.data - (uintptr_t)program.data;
    if (part.size < MIN_EXCERPT_BYTES || offset > program.size || part.size > program.size - offset)
        return;
    frit_excerpt *added = FRIT_COPY(excerpts->arena, frit_excerpt, (&(frit_excerpt){offset, part.size, copy}), 1);
    FRIT_PUSH(excerpts->arena, excerpts->all, added);
    frit_table_add(excerpts->arena, &excerpts->by_copy, frit_hash_word(0, (uintptr_t)copy), added);
    frit_table_add(excerpts->arena, &excerpts->by_offset, frit_hash_word(0, offset), added);
}

const char *frit_take_excerpt(frit_excerpts *excerpts, frit_str program, frit_str part) {
    frit_excerpt wanted = {(size_t)(part.data - program.data), .size = part.size};
    const frit_excerpt *known =
        frit_table_find(&excerpts->by_offset, frit_hash_word(0, wanted.offset), has_offset, &wanted);
    if (known)
        return known->copy;
    const char *copy = memcpy(frit_arena_bytes(excerpts->arena, part.size), part.data, part.size);
    frit_note_excerpt(excerpts, program, part, copy);
    return copy;
}

const frit_excerpt *frit_find_excerpt(const frit_excerpts *excerpts, frit_str copy) {
    frit_excerpt wanted = {.size = copy.size, .copy = copy.data};
    return frit_table_find(&excerpts->by_copy, frit_hash_word(0, (uintptr_t)copy.data), has_copy, &wanted);
}

static int compare_offsets(const void *a, const void *b) {
    size_t x = (*(const frit_excerpt *const *)a)->offset, y = (*(const frit_excerpt *const *)b)->offset;
    return (x > y) - (x < y);
}

frit_pieces frit_keep_around_excerpts(frit_arena *arena, frit_str program, const frit_excerpts *excerpts) {
    int count = excerpts->all.count, used = 0;
    const frit_excerpt **sorted = FRIT_COPY(arena, const frit_excerpt *, excerpts->all.at, count);
    qsort((void *)sorted, (size_t)count, sizeof(const frit_excerpt *), compare_offsets);
    frit_str *pieces = FRIT_ARRAY(arena, frit_str, 2 * count + 1);
    size_t done = 0;
    for (int i = 0; i < count; i++) {
        if (sorted[i]->offset < done)
            continue;
        pieces[used++] = frit_str_copy(arena, (frit_str){program.data + done, sorted[i]->offset - done});
        pieces[used++] = (frit_str){sorted[i]->copy, sorted[i]->size};
        done = sorted[i]->offset + sorted[i]->size;
    }
    pieces[used++] = frit_str_copy(arena, (frit_str){program.data + done, program.size - done});
    return (frit_pieces){pieces, used, program.size};
}

void frit_join_pieces(frit_pieces pieces, char *bytes) {
    for (int i = 0; i < pieces.count; bytes += pieces.at[i++].size)
        if (pieces.at[i].size)
            memcpy(bytes, pieces.at[i].data, pieces.at[i].size);
}
