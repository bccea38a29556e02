/* The same errand through PJRT, as JAX makes it: a small program with a product in a loop, of a given length. */
#ifndef FRIT_TESTS_RELIABILITY_PLUGIN_H
#define FRIT_TESTS_RELIABILITY_PLUGIN_H

#include "pjrt/abi.h"

enum { MOST_PLUGIN_ROWS = 1000 };

frit_status open_client(pjrt_client **out);
frit_status compile_on_plugin(pjrt_client *client, int rows, pjrt_executable **out);
/* Donates its argument, and gives a hash of its result. */
frit_status run_on_plugin(pjrt_client *client, pjrt_executable *executable, int rows, uint64_t *digest);
/* Each takes NULL too. */
void close_client(pjrt_client *client);
void drop_from_plugin(pjrt_executable *executable);

#endif
