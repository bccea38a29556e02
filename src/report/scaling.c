#include "report/scaling.h"

const char *frit_say_limit(const frit_scaling *scaling, frit_scaled_step step) {
    double extra = (step.work - step.one_core_seconds) / scaling->machine.cores;
    double idle = step.seconds - step.memory_seconds - step.work / scaling->machine.cores;
    if (step.memory_seconds > extra && step.memory_seconds > idle)
        return "bandwidth";
    if (extra > idle)
        return "repeated work";
    return 2 * step.critical_seconds > step.work ? "serial" : "idle cores";
}
