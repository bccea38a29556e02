/* Shardings as XLA's OpSharding messages. */
#ifndef FRIT_PJRT_SHARDINGS_H
#define FRIT_PJRT_SHARDINGS_H

#include "ir/sharding.h"

frit_str frit_pjrt_write_sharding(frit_arena *arena, const frit_sharding *sharding, int partitions);

#endif
