#include "report/json.h"

#include "report/words.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* A value follows a comma, unless it is the first on its line or within its brackets. */
static void begin_value(frit_text *text, const char *key) {
    if (text->size && !strchr("{[\n", text->data[text->size - 1]))
        frit_print(text, ",");
    if (key)
        frit_text_printf(text, "\"%s\":", key);
}

void frit_json_raw(frit_text *text, const char *key, const char *value) {
    begin_value(text, key);
    frit_print(text, value);
}

void frit_json_open(frit_text *text, const char *key, char bracket) {
    frit_json_raw(text, key, (char[]){bracket, '\0'});
}

void frit_json_close(frit_text *text, char bracket) {
    frit_text_append(text, (frit_str){&bracket, 1});
}

void frit_json_str(frit_text *text, const char *key, frit_str value) {
    frit_json_raw(text, key, "\"");
    size_t written = 0;
    for (size_t i = 0, size; i < value.size; i += size ? size : 1) {
        unsigned char byte = (unsigned char)value.data[i];
        size = frit_character_size((frit_str){value.data + i, value.size - i});
        if (size && byte >= ' ' && byte != '"' && byte != '\\' && byte != '<')
            continue;
        frit_text_append(text, (frit_str){value.data + written, i - written});
        written = i + 1;
        if (byte == '\n')
            frit_print(text, "\\n");
        else if (byte == '"' || byte == '\\')
            frit_text_printf(text, "\\%c", byte);
        else
            frit_text_printf(text, "\\u%04x", size ? byte : 0xFFFDU);
    }
    if (written < value.size)
        frit_text_append(text, (frit_str){value.data + written, value.size - written});
    frit_print(text, "\"");
}

void frit_json_string(frit_text *text, const char *key, const char *value) {
    if (value)
        frit_json_str(text, key, frit_str_of(value));
    else
        frit_json_raw(text, key, "null");
}

void frit_json_int(frit_text *text, const char *key, int64_t value) {
    begin_value(text, key);
    frit_text_printf(text, "%" PRId64, value);
}

void frit_json_number(frit_text *text, const char *key, double value) {
    char digits[32];
    (void)snprintf(digits, sizeof digits, "%.6g", value);
    char *comma = strchr(digits, ','); /* The host may have set a locale. */
    if (comma)
        *comma = '.';
    frit_json_raw(text, key, isfinite(value) ? digits : "null");
}

void frit_json_ints(frit_text *text, const char *key, const int *values, int count) {
    frit_json_open(text, key, '[');
    for (int i = 0; i < count; i++)
        frit_json_int(text, NULL, values[i]);
    frit_json_close(text, ']');
}
