/* A hash table in an arena. It holds pointers to the caller's items, which carry their own keys. */
#ifndef FRIT_BASE_TABLE_H
#define FRIT_BASE_TABLE_H

#include "base/arena.h"

/* Empty when zeroed. */
typedef struct frit_table {
    struct frit_table_entry *entries;
    size_t count, capacity;
} frit_table;

typedef bool (*frit_table_matches)(const void *item, const void *key);

/* Returns an item of this hash that matches the key, or NULL. */
void *frit_table_find(const frit_table *table, uint64_t hash, frit_table_matches matches, const void *key);
/* Does not look for an equal item. */
void frit_table_add(frit_arena *arena, frit_table *table, uint64_t hash, void *item);

/* Folds one more word into a hash, which may start as any number. */
static inline uint64_t frit_hash_word(uint64_t hash, uint64_t word) {
    hash = (hash + word + 0x2545F4914F6CDD1DU) * 0x9E3779B97F4A7C15U;
    return hash ^ (hash >> 29);
}

/* This is also the checksum of saved executables, so its values must never change. */
uint64_t frit_hash_bytes(uint64_t hash, const void *bytes, size_t size);

#endif
