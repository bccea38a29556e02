/* Writes JSON. Each value takes its key, which is NULL in an array and at the top. */
#ifndef FRIT_REPORT_JSON_H
#define FRIT_REPORT_JSON_H

#include "base/text.h"

/* `bracket` is one of { and [, or of } and ]. */
void frit_json_open(frit_text *text, const char *key, char bracket);
void frit_json_close(frit_text *text, char bracket);
/* Any bytes. The result is UTF-8 with no `<`, and so may stand in a page's script. */
void frit_json_str(frit_text *text, const char *key, frit_str value);
/* NULL gives null. */
void frit_json_string(frit_text *text, const char *key, const char *value);
void frit_json_int(frit_text *text, const char *key, int64_t value);
/* To six digits. What is not finite gives null. */
void frit_json_number(frit_text *text, const char *key, double value);
/* Text that is JSON already. */
void frit_json_raw(frit_text *text, const char *key, const char *value);
void frit_json_ints(frit_text *text, const char *key, const int *values, int count);

#endif
