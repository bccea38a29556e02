#include "api/statistics.h"

#include "passes/place.h"

#define EACH_STATISTIC(X) \
    X(compiles)           \
    X(loaded) X(ops) X(kernels) X(native) X(interpreted) X(library) X(on_host) X(executions) X(compile_nanoseconds)

static struct {
#define DECLARE(name) _Atomic int64_t name;
    EACH_STATISTIC(DECLARE)
} totals;

void frit_count_compile(const frit_executable_info *info) {
    totals.compiles++;
    totals.loaded += !info->graph;
    totals.ops += info->ops;
    totals.kernels += info->kernels;
    totals.native += info->native;
    totals.interpreted += info->interpreted;
    totals.library += info->library;
    totals.on_host += info->graph && info->graph->placement ? info->graph->placement->host_ops : 0;
    totals.compile_nanoseconds += (int64_t)(info->compile_seconds * 1e9);
}

int64_t frit_count_execution(void) {
    return ++totals.executions;
}

int64_t frit_statistic(const char *name) {
#define RETURN_IF_NAMED(field)     \
    if (strcmp(name, #field) == 0) \
        return totals.field;
    EACH_STATISTIC(RETURN_IF_NAMED)
    return -1;
}
