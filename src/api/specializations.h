/* The executables of a symbolic program, for the shapes that it has met most lately. Any thread may use them. */
#ifndef FRIT_API_SPECIALIZATIONS_H
#define FRIT_API_SPECIALIZATIONS_H

#include "api/launch.h"
#include "api/symbolic.h"

enum { FRIT_KEPT_SPECIALIZATIONS = 32 };

typedef struct frit_specializations frit_specializations;

/* It ends with the arena, which the source and the signature must last as long as. */
frit_specializations *frit_begin_specializations(frit_arena *arena, const frit_saved *source,
                                                 const frit_declared_signature *declared, frit_options options);
/* As `frit_launch`, with the executable for the arguments' shapes. It compiles that if it has none. */
frit_status frit_launch_specialized(frit_specializations *all, const frit_launch_request *request,
                                    frit_buffer **results);

#endif
