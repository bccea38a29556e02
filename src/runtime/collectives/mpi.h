/* The few functions of Open MPI that Frit uses, found at run time. Its versions 4 and 5 have one binary interface, in
 * which a handle is a pointer. Each function returns 0 on success. */
#ifndef FRIT_RUNTIME_COLLECTIVES_MPI_H
#define FRIT_RUNTIME_COLLECTIVES_MPI_H

#include "base/status.h"

enum { FRIT_MPI_ANY_SOURCE = -1, FRIT_MPI_THREAD_SERIALIZED = 2, FRIT_MPI_TEXT_BYTES = 256 };

typedef struct frit_mpi {
    void *world, *byte, *errors_return;
    int (*initialized)(int *flag);
    int (*init_thread)(int *argc, char ***argv, int wanted, int *provided);
    int (*query_thread)(int *provided);
    int (*finalized)(int *flag);
    int (*finalize)(void);
    int (*get_library_version)(char *text, int *length);
    int (*error_string)(int code, char *text, int *length);
    int (*comm_dup)(void *comm, void **copy);
    int (*comm_set_errhandler)(void *comm, void *handler);
    int (*comm_rank)(void *comm, int *rank);
    int (*comm_size)(void *comm, int *size);
    int (*isend)(const void *data, int count, void *type, int to, int tag, void *comm, void **request);
    int (*irecv)(void *data, int count, void *type, int from, int tag, void *comm, void **request);
    int (*test)(void **request, int *done, void *status);
    int (*iprobe)(int from, int tag, void *comm, int *found, void *status);
    int (*recv)(void *data, int count, void *type, int from, int tag, void *comm, void *status);
} frit_mpi;

/* Loads the library for good, and starts nothing. */
frit_status frit_load_mpi(frit_mpi *out);

#endif
