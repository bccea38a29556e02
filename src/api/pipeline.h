/* The stages of a compile, from a module to its routines. These may raise. */
#ifndef FRIT_API_PIPELINE_H
#define FRIT_API_PIPELINE_H

#include "api/observe.h"

/* The passes that every plan needs. Sets `ops` and `module`, which `frit_plan_within` then starts from. With a back
 * end, it also sets `placement`, and gives the request a resolver for the back end's parts. */
void frit_simplify_module(frit_arena *arena, frit_compile_request *request, frit_observer *observer,
                          frit_executable_info *info);
/* Fills in the rest: the fastest plan that is found within so much scratch, or else the one that needs least. That one
 * is the same whatever was asked for. */
void frit_plan_within(frit_arena *arena, const frit_compile_request *request, frit_observer *observer,
                      int64_t scratch_limit, frit_executable_info *info);

/* The bytes of the arguments, and of the results that do not take an argument's memory. */
int64_t frit_argument_bytes(const frit_function *main);
int64_t frit_result_bytes(const frit_function *main, const int *aliases);

#endif
