/* Which processors a pool's threads had best run on. */
#ifndef FRIT_BASE_OS_LINUX_TOPOLOGY_H
#define FRIT_BASE_OS_LINUX_TOPOLOGY_H

typedef struct frit_processor {
    int number;
    int core, cache; /* The lowest number of a processor that shares its core, and its last cache. */
    int capacity;    /* Lower on the slow cores of a hybrid processor; 0 if it is not known. */
    int sibling;     /* How many processors of its core come before it. */
    int distance;    /* From the first: 0 for itself, 1 if it shares the last cache, and otherwise 2. */
} frit_processor;

/* Fills in all but their numbers from a folder such as /sys/devices/system/cpu, and sorts them. `first` goes first.
 * Then come one processor of each core, the fast and near ones before the others, and at last their siblings. */
void frit_order_processors(const char *folder, int first, frit_processor *processors, int count);

#endif
