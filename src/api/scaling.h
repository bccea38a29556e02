/* Predicts how a program would run on more cores than are at hand. */
#ifndef FRIT_API_SCALING_H
#define FRIT_API_SCALING_H

#include "api/timing.h"

/* Takes a program for one CPU device, and the `limits` of the request's threads. It runs the program on one thread, at
 * least four times, and raises if a run fails. */
frit_scaling frit_predict_scaling(frit_arena *arena, const frit_executable *executable,
                                  const frit_trial_request *request, frit_machine_limits limits,
                                  frit_simulated_machine machine);

#endif
