#include "base/table.h"

#include <string.h>

/* Open addressing with linear probing, in a power of two of entries that is at most half full. */
struct frit_table_entry {
    uint64_t hash;
    void *item;
};

void *frit_table_find(const frit_table *table, uint64_t hash, frit_table_matches matches, const void *key) {
    if (!table->capacity)
        return NULL;
    size_t mask = table->capacity - 1;
    for (size_t i = hash & mask; table->entries[i].item; i = (i + 1) & mask)
        if (table->entries[i].hash == hash && matches(table->entries[i].item, key))
            return table->entries[i].item;
    return NULL;
}

static void place(frit_table *table, struct frit_table_entry entry) {
    size_t mask = table->capacity - 1;
    size_t i = entry.hash & mask;
    while (table->entries[i].item)
        i = (i + 1) & mask;
    table->entries[i] = entry;
    table->count++;
}

void frit_table_add(frit_arena *arena, frit_table *table, uint64_t hash, void *item) {
    if (2 * table->count >= table->capacity) {
        frit_table larger = {.capacity = table->capacity ? 2 * table->capacity : 32};
        larger.entries = FRIT_ARRAY(arena, struct frit_table_entry, larger.capacity);
        for (size_t i = 0; i < table->capacity; i++)
            if (table->entries[i].item)
                place(&larger, table->entries[i]);
        *table = larger;
    }
    place(table, (struct frit_table_entry){hash, item});
}

uint64_t frit_hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    const char *next = bytes;
    hash = frit_hash_word(hash, size);
    for (; size >= sizeof(uint64_t); size -= sizeof(uint64_t), next += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, next, sizeof word);
        hash = frit_hash_word(hash, word);
    }
    uint64_t rest = 0;
    if (size)
        memcpy(&rest, next, size);
    return frit_hash_word(hash, rest);
}
