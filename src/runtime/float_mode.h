/* A thread's floating-point mode. */
#ifndef FRIT_RUNTIME_FLOAT_MODE_H
#define FRIT_RUNTIME_FLOAT_MODE_H

#include "base/common.h"

typedef uint64_t frit_float_mode;

frit_float_mode frit_get_float_mode(void);
void frit_set_float_mode(frit_float_mode mode);
/* The mode that programs run in: round to nearest, no traps, and subnormals kept only if `strict`. */
frit_float_mode frit_program_float_mode(bool strict);

#endif
