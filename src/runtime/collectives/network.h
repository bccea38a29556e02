/* Messages between the processes of an MPI job. MPI can start only once, so this belongs to the process, and outlives
 * every client. Any thread may use it.
 *
 * A wait lasts as long as the other process is alive: the launcher ends a job when one dies, and one that exits tells
 * the others. When a wait times out or is cancelled, or a process fails in the middle of a run, that process tells the
 * others why. The network is then broken for good, because messages are left in flight, and every use of it returns
 * that cause. */
#ifndef FRIT_RUNTIME_COLLECTIVES_NETWORK_H
#define FRIT_RUNTIME_COLLECTIVES_NETWORK_H

#include "runtime/collectives/mpi.h"
#include "runtime/threads.h"

#include <stdatomic.h>

/* A wait for another device or process heeds a cancellation only when it has lasted this long. A run that is making
 * progress is better finished, since ending it in a collective costs its donated arguments, and breaks the network. */
enum { FRIT_CANCEL_AFTER_NANOSECONDS = 250 * 1000 * 1000 };

typedef struct frit_message {
    bool is_outgoing;
    int process, tag; /* Those of one tag between two processes arrive in order. */
    void *data;
    int64_t bytes;
    frit_mpi_handle request; /* The network's own. */
} frit_message;

/* A status, short enough to be sent without waiting for the receiver. */
typedef struct frit_notice {
    int32_t process, code;
    char text[1000];
} frit_notice;

/* Borrows the status, which may be NULL. A long message loses its middle. */
frit_notice frit_notice_of(int process, frit_status status);
frit_status frit_notice_status(const frit_notice *notice);

/* Starts MPI if need be. The timeout is in seconds, and 0 stands for none. */
frit_status frit_network_join(int timeout, int *process, int *process_count);
/* How many processes the job has; 0 before this one has joined it. */
int frit_network_size(void);
/* Sends and receives all the messages. A caller that holds a permit passes its threads, and gives the permit up while
 * it waits: the other process may be waiting for a local device that needs it. `cancel` may be NULL. */
frit_status frit_network_exchange(frit_threads *permit_from, const atomic_bool *cancel, frit_message *messages,
                                  int count);
/* Borrows the cause. */
void frit_network_break(frit_status cause);

typedef enum frit_pause { FRIT_PAUSE_OVER, FRIT_PAUSE_GOES_ON, FRIT_PAUSE_FAILED } frit_pause;

/* Tells the others that this process will send nothing until they have all said the same, and waits up to some seconds
 * for that. Call it again while the pause goes on. The Python package pauses before JAX's own shutdown, which has
 * little patience. At exit there is a last pause, and then MPI ends. */
__attribute__((visibility("default"))) frit_pause frit_network_pause(double seconds);
/* Breaks the network, so that this process waits for no other at exit, and the launcher then ends the job. */
__attribute__((visibility("default"))) void frit_network_abandon(const char *reason);

#endif
