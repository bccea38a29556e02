/* Reads MNIST, which is the work of Yann LeCun, Corinna Cortes and Christopher J. C. Burges. */
#ifndef DIGITS_H
#define DIGITS_H

#include <stdint.h>

enum { SIDE = 28, PIXELS = SIDE * SIDE, CLASSES = 10, MOST_DIGITS = 1 << 16 };

typedef struct digits {
    int count;
    uint8_t images[MOST_DIGITS][PIXELS], labels[MOST_DIGITS];
} digits;

/* Takes a folder of the four IDX files, gzipped or not; or a CSV file, of which every fifth row is held out. Exits with
 * a message if it cannot. */
void read_digits(const char *path, digits *training, digits *held_out);

#endif
