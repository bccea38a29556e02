#include "matrices.h"

#include "kernel.h"

#include <stdlib.h>
#include <string.h>

size_t element_bytes(char type) {
    return type == 'S' ? 4 : type == 'Z' ? 16 : 8;
}

double complex element_at(char type, const void *elements, long long place) {
    switch (type) {
    case 'S': return ((const float *)elements)[place];
    case 'D': return ((const double *)elements)[place];
    case 'C': return ((const float complex *)elements)[place];
    default: return ((const double complex *)elements)[place];
    }
}

size_t stored_bytes(stored_matrix s) {
    return s.rows && s.columns ? (size_t)((s.columns - 1) * s.leading + s.rows) * element_bytes(s.type) : 0;
}

static void *reach(emulated_card *card, stored_matrix s) {
    return emulated_reach(card, s.address, stored_bytes(s), element_bytes(s.type), "a library's array");
}

matrix load_matrix(emulated_card *card, stored_matrix s) {
    const void *x = reach(card, s);
    matrix a = {x ? emulated_new((size_t)(s.rows * s.columns) * sizeof *a.at) : NULL, s.rows, s.columns};
    for (long long i = 0; x && i < s.rows * s.columns; i++)
        a.at[i] = element_at(s.type, x, i % s.rows + i / s.rows * s.leading);
    return a;
}

void store_matrix(emulated_card *card, stored_matrix s, matrix a) {
    void *x = reach(card, s);
    for (long long i = 0; x && a.at && i < s.rows * s.columns; i++) {
        long long place = i % s.rows + i / s.rows * s.leading;
        switch (s.type) {
        case 'S': ((float *)x)[place] = (float)creal(a.at[i]); break;
        case 'D': ((double *)x)[place] = creal(a.at[i]); break;
        case 'C': ((float complex *)x)[place] = (float complex)a.at[i]; break;
        default: ((double complex *)x)[place] = a.at[i];
        }
    }
    free(a.at);
}

/* A kernel knows only the places where the host keeps things. */
const void *table_entry(emulated_card *card, const void *table, int index) {
    const uintptr_t *entry =
        emulated_reach(card, (const uintptr_t *)table + index, sizeof *entry, sizeof *entry, "a table");
    return entry ? (const void *)(*entry - (uintptr_t)place_of(NULL)) : NULL;
}

void use_workspace(emulated_card *card, void *address, size_t bytes) {
    void *place = emulated_reach(card, address, bytes, 256, "a library's workspace");
    if (place && bytes)
        memset(place, GARBAGE, bytes);
}
