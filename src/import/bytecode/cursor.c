#include "import/bytecode/cursor.h"

#include <limits.h>

void frit_cursor_fail(const frit_cursor *cursor, const char *fault) {
    frit_fail(FRIT_INVALID_ARGUMENT, "the bytecode is damaged at byte %td: %s", cursor->next - cursor->file, fault);
}

frit_cursor frit_cursor_take(frit_cursor *cursor, uint64_t size) {
    if (size > frit_cursor_rest(*cursor).size)
        frit_cursor_fail(cursor, "it ends too soon");
    cursor->next += size;
    return (frit_cursor){cursor->file, cursor->next - size, cursor->next};
}

uint8_t frit_cursor_byte(frit_cursor *cursor) {
    return (uint8_t)*frit_cursor_take(cursor, 1).next;
}

/* The first byte's trailing zeros count the bytes that follow it. */
uint64_t frit_cursor_varint(frit_cursor *cursor) {
    unsigned first = frit_cursor_byte(cursor);
    if (first & 1)
        return first >> 1;
    int more = first ? __builtin_ctz(first) : 8;
    uint64_t rest = 0;
    memcpy(&rest, frit_cursor_take(cursor, (uint64_t)more).next, (size_t)more);
    return first ? rest << (7 - more) | first >> (more + 1) : rest;
}

int64_t frit_cursor_signed(frit_cursor *cursor) {
    uint64_t zigzag = frit_cursor_varint(cursor);
    return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

uint64_t frit_cursor_flagged(frit_cursor *cursor, bool *flag) {
    uint64_t value = frit_cursor_varint(cursor);
    *flag = value & 1;
    return value >> 1;
}

int frit_cursor_count(frit_cursor *cursor) {
    uint64_t count = frit_cursor_varint(cursor);
    if (count > frit_cursor_rest(*cursor).size || count > INT_MAX / 2)
        frit_cursor_fail(cursor, "a list is longer than what holds it");
    return (int)count;
}

int frit_cursor_check_index(const frit_cursor *cursor, uint64_t index, int count) {
    if (index >= (uint64_t)count)
        frit_cursor_fail(cursor, "an index is out of range");
    return (int)index;
}

int frit_cursor_index(frit_cursor *cursor, int count) {
    return frit_cursor_check_index(cursor, frit_cursor_varint(cursor), count);
}
