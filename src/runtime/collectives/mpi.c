#include "runtime/collectives/mpi.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libmpi.so.40"

/* Its plugins expect to find its symbols. */
enum { OPEN_FLAGS = RTLD_NOW | RTLD_GLOBAL };

static void *open_beside(const char *program) {
    char path[PATH_MAX];
    const char *name = strrchr(program, '/');
    int length = name ? snprintf(path, sizeof path, "%.*s/../lib/" LIBRARY, (int)(name - program), program) : -1;
    return length > 0 && length < (int)sizeof path ? dlopen(path, OPEN_FLAGS) : NULL;
}

/* The library must be of the installation that started the job, and a machine may have several. */
static void *open_beside_launcher(void) {
    char link[32], program[PATH_MAX] = "";
    (void)snprintf(link, sizeof link, "/proc/%d/exe", (int)getppid());
    return getenv("OMPI_COMM_WORLD_SIZE") && readlink(link, program, sizeof program - 1) > 0 ? open_beside(program)
                                                                                             : NULL;
}

frit_status frit_load_mpi(frit_mpi *out) {
    void *library = dlopen(LIBRARY, OPEN_FLAGS | RTLD_NOLOAD);
    library = library ? library : open_beside_launcher();
    library = library ? library : dlopen(LIBRARY, OPEN_FLAGS);
    if (!library)
        return frit_errorf(FRIT_UNAVAILABLE,
                           "Open MPI 4 or 5 was not found (%s); install it, or name its folder in LD_LIBRARY_PATH",
                           dlerror());
    const struct {
        const char *name;
        void *place;
    } symbols[] = {
        {"ompi_mpi_comm_world", &out->world},
        {"ompi_mpi_byte", &out->byte},
        {"ompi_mpi_errors_return", &out->errors_return},
        {"MPI_Initialized", &out->initialized},
        {"MPI_Init_thread", &out->init_thread},
        {"MPI_Query_thread", &out->query_thread},
        {"MPI_Finalized", &out->finalized},
        {"MPI_Finalize", &out->finalize},
        {"MPI_Get_library_version", &out->get_library_version},
        {"MPI_Error_string", &out->error_string},
        {"MPI_Comm_dup", &out->comm_dup},
        {"MPI_Comm_set_errhandler", &out->comm_set_errhandler},
        {"MPI_Comm_rank", &out->comm_rank},
        {"MPI_Comm_size", &out->comm_size},
        {"MPI_Isend", &out->isend},
        {"MPI_Irecv", &out->irecv},
        {"MPI_Test", &out->test},
        {"MPI_Iprobe", &out->iprobe},
        {"MPI_Recv", &out->recv},
    };
    for (size_t i = 0; i < FRIT_COUNT(symbols); i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address)
            return frit_errorf(FRIT_UNAVAILABLE, LIBRARY " lacks %s, and so is not Open MPI 4 or 5", symbols[i].name);
        memcpy(symbols[i].place, (const void *)&address, sizeof address);
    }
    return NULL;
}
