/* A fuzz target for each reader. Whatever a reader accepts goes on as it would for a user. */
#ifndef FRIT_TESTS_FUZZ_TARGETS_H
#define FRIT_TESTS_FUZZ_TARGETS_H

#include "base/text.h"

/* The targets are text, bytecode, compile_options, arrays, saved and options. Refusing the input is no finding, so this
 * returns an error only for a fault of Frit's own, or for a target that there is not. */
frit_status try_fuzz_input(const char *target, frit_str input);

#endif
