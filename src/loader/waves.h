/* Which steps run side by side. */
#ifndef FRIT_LOADER_WAVES_H
#define FRIT_LOADER_WAVES_H

#include "loader/load.h"

typedef struct frit_wave_former {
    frit_loader *loader;
    frit_buffer_table buffers; /* Their lifetimes grow as steps move. */
    int64_t *live_bytes;       /* At each time. It grows likewise, */
    int64_t most_live_bytes;   /* up to this. */
    /* For each buffer, the last wave to write it and the last to use it. Waves are numbered from 1, through all blocks.
     */
    int *written_in, *used_in;
    int wave_count;
} frit_wave_former;

frit_wave_former frit_begin_waves(frit_loader *loader, frit_buffer_table buffers, int64_t *live_bytes,
                                  int64_t most_live_bytes);
/* Returns the block's steps in their new order, and sets the `wave` of each step that leads one. */
frit_ints frit_form_waves(frit_wave_former *former, frit_ints block, int threads);

#endif
