/* Quantities and names, as people read them. */
#ifndef FRIT_REPORT_WORDS_H
#define FRIT_REPORT_WORDS_H

#include "ir/graph.h"

/* "1.50 MiB", "312 us" and "15,204 ops". */
const char *frit_say_bytes(frit_arena *arena, double bytes);
const char *frit_say_seconds(frit_arena *arena, double seconds);
const char *frit_say_many(frit_arena *arena, int64_t count, const char *noun);
/* "2049.5 MiB": for a size that is set against a limit, from which three digits might not tell it. */
const char *frit_say_bytes_closely(frit_arena *arena, int64_t bytes);
/* To three digits, or to all those before the point. */
const char *frit_say_number(frit_arena *arena, double number);
/* "f32[2,3]" */
const char *frit_say_type(frit_arena *arena, frit_type type);
/* "train.py:12", without the folders; empty if there is no place. */
const char *frit_say_place(frit_arena *arena, const frit_location *location);

/* The bytes of the UTF-8 character that starts the text; 0 if none does. */
size_t frit_character_size(frit_str text);
/* With `?` for control characters and for what is not UTF-8, and cut to so many characters. */
const char *frit_printable(frit_arena *arena, frit_str text, int most);

typedef enum frit_style { FRIT_BOLD = 1, FRIT_DIM = 2, FRIT_RED = 31, FRIT_GREEN = 32, FRIT_YELLOW = 33 } frit_style;

/* The text itself, unless `in_colour`. */
const char *frit_styled(frit_arena *arena, bool in_colour, frit_style style, const char *text);

#endif
