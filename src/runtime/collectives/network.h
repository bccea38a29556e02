/* Messages between the processes of an MPI job. MPI can start only once, so this belongs to the process, and outlives
 * every client. Any thread may use it.
 *
 * No wait is endless. When one times out, or a process fails in the middle of a run, that process tells the others why.
 * The network is then broken for good, because messages are left in flight, and every use of it returns that cause. */
#ifndef FRIT_RUNTIME_COLLECTIVES_NETWORK_H
#define FRIT_RUNTIME_COLLECTIVES_NETWORK_H

#include "runtime/threads.h"

typedef struct frit_message {
    bool is_outgoing;
    int process, tag; /* Those of one tag between two processes arrive in order. */
    void *data;
    int64_t bytes;
    void *request; /* The network's own. */
} frit_message;

/* A status, short enough to be sent without waiting for the receiver. */
typedef struct frit_notice {
    int32_t process, code;
    char text[1000];
} frit_notice;

/* Borrows the status, which may be NULL. A long message loses its middle. */
frit_notice frit_notice_of(int process, frit_status status);
frit_status frit_notice_status(const frit_notice *notice);

/* Starts MPI if need be. The timeout is in seconds. */
frit_status frit_network_join(int timeout, int *process, int *process_count);
/* Sends and receives them all. A caller with a seat among some threads names those, and gives it up meanwhile: the
 * other process may be waiting for a device of this one that needs it. */
frit_status frit_network_exchange(frit_threads *seated, frit_message *messages, int count);
/* Borrows the cause. */
void frit_network_break(frit_status cause);

/* Tells the others that this process will send no more, and ends MPI once they have all said the same. It is called at
 * exit; the Python package calls it sooner, before JAX waits for the other processes. Returns false if the job has
 * failed. */
__attribute__((visibility("default"))) bool frit_network_leave(void);

#endif
