#include "base/os/linux/topology.h"

#include "base/os/linux/system_files.h"
#include "base/os/processors.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MASKS = 8, MOST_PROCESSORS = MASKS * CPU_SETSIZE }; /* As many as Linux can have. */

static int by_merit(const void *a, const void *b) {
    const frit_processor *x = a, *y = b;
    const int differences[] = {!y->distance - !x->distance, x->sibling - y->sibling, y->capacity - x->capacity,
                               x->distance - y->distance, x->cache - y->cache};
    for (size_t i = 0; i < sizeof differences / sizeof *differences; i++)
        if (differences[i])
            return differences[i];
    return x->number - y->number;
}

void frit_order_processors(const char *folder, int first, frit_processor *processors, int count) {
    const frit_processor *leader = processors;
    for (frit_processor *p = processors; p < processors + count; p++) {
        char own[FRIT_SYSTEM_LINE_BYTES];
        (void)snprintf(own, sizeof own, "%s/cpu%d", folder, p->number);
        p->core = (int)frit_read_system_number(own, "topology/thread_siblings_list", 0);
        p->cache = (int)frit_read_system_number(own, "cache/index3/shared_cpu_list", 0);
        p->capacity = (int)frit_read_system_number(own, "cpu_capacity", 0);
        leader = p->number == first ? p : leader;
    }
    for (frit_processor *p = processors; p < processors + count; p++) {
        p->distance = p == leader ? 0 : p->cache == leader->cache ? 1 : 2;
        p->sibling = 0;
        for (const frit_processor *other = processors; p != leader && other < processors + count; other++)
            p->sibling += other->core == p->core && (other < p || other == leader);
    }
    qsort(processors, (size_t)count, sizeof *processors, by_merit);
}

int frit_current_processor(void) {
    return sched_getcpu();
}

static struct {
    atomic_int first;
    frit_processor at[MOST_PROCESSORS];
    int count;
} ranking;

static void rank_processors(void) {
    cpu_set_t allowed[MASKS];
    if (sched_getaffinity(0, sizeof allowed, allowed) != 0)
        return;
    for (int number = 0; number < MOST_PROCESSORS; number++)
        if (CPU_ISSET_S(number, sizeof allowed, allowed))
            ranking.at[ranking.count++].number = number;
    frit_order_processors("/sys/devices/system/cpu", ranking.first, ranking.at, ranking.count);
}

void frit_move_to_processor(int first, int rank) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    ranking.first = first;
    pthread_once(&once, rank_processors);
    cpu_set_t allowed[MASKS], only[MASKS] = {0};
    if (rank >= ranking.count || sched_getaffinity(0, sizeof allowed, allowed) != 0 ||
        !CPU_ISSET_S(ranking.at[rank].number, sizeof allowed, allowed))
        return;
    CPU_SET_S(ranking.at[rank].number, sizeof only, only);
    if (sched_setaffinity(0, sizeof only, only) == 0)
        (void)sched_setaffinity(0, sizeof allowed, allowed);
}
