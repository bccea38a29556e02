#include "base/spelling.h"

#include <ctype.h>

enum { LONGEST_WORD = 40, MOST_SLIPS = 2 };

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* A slip adds, drops or changes a letter, or swaps two neighbours. */
static int count_slips(frit_str a, frit_str b) {
    int slips[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            int64_t least = (int64_t)(i + j);
            if (i > 0 && j > 0) {
                least = frit_min(slips[i - 1][j], slips[i][j - 1]) + 1;
                least = frit_min(least, slips[i - 1][j - 1] + !same_letter(a.data[i - 1], b.data[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a.data[i - 1], b.data[j - 2]) &&
                same_letter(a.data[i - 2], b.data[j - 1]))
                least = frit_min(least, slips[i - 2][j - 2] + 1);
            slips[i][j] = (int)least;
        }
    }
    return slips[a.size][b.size];
}

const char *frit_closest_word(frit_str typed, const char *const *words, int count) {
    const char *closest = NULL;
    /* At least half of what was typed must be right. */
    int64_t bound = frit_min(MOST_SLIPS, (int64_t)typed.size / 2) + 1;
    for (int i = 0; i < count && typed.size <= LONGEST_WORD; i++) {
        if (!words[i] || strlen(words[i]) > LONGEST_WORD)
            continue;
        int slips = count_slips(typed, frit_str_of(words[i]));
        if (slips < bound) {
            bound = slips;
            closest = words[i];
        }
    }
    return closest;
}
