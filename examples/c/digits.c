#include "digits.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

static void expect(int condition, const char *path, const char *complaint) {
    if (condition)
        return;
    fprintf(stderr, "%s %s\n", path, complaint);
    exit(1);
}

/* An IDX file has a magic number, big-endian dimensions, and then bytes. Returns the count of items. */
static int read_idx(const char *folder, const char *part, const char *kind, int rank, int item_bytes, void *items) {
    char path[4096];
    int length = snprintf(path, sizeof path, "%s/%s-%s-idx%d-ubyte.gz", folder, part, kind, rank);
    expect(length > 0 && length < (int)sizeof path, folder, "is too long a path");
    gzFile file = gzopen(path, "rb");
    if (!file) {
        path[length - 3] = '\0';
        file = gzopen(path, "rb");
    }
    uint8_t header[16] = {0};
    expect(file != NULL, path, "cannot be opened, with .gz or without");
    expect(gzread(file, header, 4 + 4 * rank) == 4 + 4 * rank && header[2] == 8 && header[3] == rank, path,
           "is no IDX file");
    static const uint8_t sides[8] = {0, 0, 0, SIDE, 0, 0, 0, SIDE};
    expect(!header[4] && !header[5] && (rank == 1 || memcmp(header + 8, sides, sizeof sides) == 0), path,
           "should hold under 65,536 images of 28 by 28");
    int count = header[6] << 8 | header[7];
    expect(gzread(file, items, count * item_bytes) == count * item_bytes, path, "is cut short");
    gzclose(file);
    return count;
}

static uint8_t checked_label(long label, const char *path) {
    expect(label >= 0 && label < CLASSES, path, "should have labels from 0 to 9");
    return (uint8_t)label;
}

static void read_part(const char *folder, const char *part, digits *out) {
    out->count = read_idx(folder, part, "images", 3, PIXELS, out->images);
    expect(read_idx(folder, part, "labels", 1, 1, out->labels) == out->count, folder,
           "should have a label for each image");
    for (int i = 0; i < out->count; i++)
        checked_label(out->labels[i], folder);
}

static void read_csv(const char *path, digits *training, digits *held_out) {
    gzFile file = gzopen(path, "rb");
    expect(file != NULL, path, "cannot be opened");
    char line[8 * PIXELS];
    for (int row = 0; row < MOST_DIGITS && gzgets(file, line, sizeof line); row++) {
        digits *to = row % 5 ? training : held_out;
        char *next = line;
        for (int i = 0; i < PIXELS; i++, next++) {
            to->images[to->count][i] = (uint8_t)strtol(next, &next, 10);
            expect(*next == ',', path, "should have 784 pixels and a label in each row");
        }
        to->labels[to->count++] = checked_label(strtol(next, NULL, 10), path);
    }
    gzclose(file);
}

void read_digits(const char *path, digits *training, digits *held_out) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        read_part(path, "train", training);
        read_part(path, "t10k", held_out);
    } else {
        read_csv(path, training, held_out);
    }
    expect(training->count && held_out->count, path, "has too few digits");
}
