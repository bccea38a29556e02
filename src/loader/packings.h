#ifndef FRIT_LOADER_PACKINGS_H
#define FRIT_LOADER_PACKINGS_H

#include "loader/load.h"

/* Once the routines are bound, says who can own what their packers make: the constants, and the loops. */
void frit_find_packing_owners(frit_loader *loader, frit_loaded_image *loaded);

#endif
