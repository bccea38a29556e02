#include "runtime/collectives/mpi.h"

#include "base/os/process.h"
#include "base/os/system.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Its plugins expect to find its symbols. */
enum { OPEN_FLAGS = RTLD_NOW | RTLD_GLOBAL };

enum { OPEN_MPI = 1, MPICH = 2 };

enum {
    OPEN_MPI_ANY_SOURCE = -1,
    MPICH_ANY_SOURCE = -2,
    MPICH_COMM_WORLD = 0x44000000,
    MPICH_BYTE = 0x4C00010D,
    MPICH_ERRORS_RETURN = 0x54000001,
};

static const struct {
    const char *name;
    int family;
} libraries[] = {
    {FRIT_LIBRARY_FILE("mpi", "40"), OPEN_MPI},
    {FRIT_LIBRARY_FILE("mpi", "12"), MPICH},
    {FRIT_LIBRARY_FILE("mpich", "12"), MPICH}, /* Debian's name. */
    {FRIT_LIBRARY_FILE("mpi_cray", "12"), MPICH},
};

/* Where an installation keeps its library, from its programs. The last is Intel's. */
static const char *const folders[] = {"../lib", "../lib64", "../lib/release"};

/* Which libraries can talk to the launcher. PMIx, as Slurm's srun may offer it, suits both. */
static int launched_families(void) {
    if (getenv("OMPI_COMM_WORLD_SIZE"))
        return OPEN_MPI;
    if (getenv("PMI_RANK") || getenv("PALS_RANKID") || getenv("MV2_COMM_WORLD_RANK"))
        return MPICH;
    return getenv("PMIX_RANK") ? OPEN_MPI | MPICH : 0;
}

static void *open_loaded(const char *name) {
    return frit_reopen_library(name, OPEN_FLAGS);
}

/* The library must be of the installation that started the job, and a machine may have several. */
static void *open_beside_launcher(const char *name) {
    char launcher[PATH_MAX], path[PATH_MAX];
    if (!launched_families() || !frit_program_folder(FRIT_PARENT_PROCESS, launcher))
        return NULL;
    void *library = NULL;
    for (size_t i = 0; !library && i < FRIT_COUNT(folders); i++)
        if (snprintf(path, sizeof path, "%s/%s/%s", launcher, folders[i], name) < PATH_MAX)
            library = dlopen(path, OPEN_FLAGS);
    return library;
}

static void *open_from_system(const char *name) {
    return dlopen(name, OPEN_FLAGS);
}

static frit_status open_library(void **library, size_t *index) {
    static void *(*const ways[])(const char *name) = {open_loaded, open_beside_launcher, open_from_system};
    int families = launched_families() ? launched_families() : OPEN_MPI | MPICH;
    for (size_t way = 0; way < FRIT_COUNT(ways); way++)
        for (*index = 0; *index < FRIT_COUNT(libraries); ++*index)
            if (libraries[*index].family & families && (*library = ways[way](libraries[*index].name)))
                return NULL;
    size_t first = families & OPEN_MPI ? 0 : 1;
    (void)open_from_system(libraries[first].name); /* The error to show is that of the usual name. */
    return frit_errorf(FRIT_UNAVAILABLE,
                       "%s was not found (%s); install it, or name its folder in " FRIT_LIBRARY_PATH_VARIABLE,
                       families == OPEN_MPI ? "Open MPI 4 or 5"
                       : families == MPICH  ? "MPICH, or an MPI with its interface,"
                                            : "Open MPI or MPICH",
                       dlerror());
}

typedef struct symbol {
    const char *name;
    void *place;
} symbol;

static frit_status find_symbols(void *library, const char *name, const symbol *symbols, size_t count) {
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address)
            return frit_errorf(FRIT_UNAVAILABLE, "%s lacks %s; install Open MPI 4 or 5, or MPICH", name,
                               symbols[i].name);
        memcpy(symbols[i].place, (const void *)&address, sizeof address);
    }
    return NULL;
}

frit_status frit_load_mpi(frit_mpi *out) {
    void *library = NULL;
    size_t index = 0;
    FRIT_TRY(open_library(&library, &index));
    const char *name = libraries[index].name;
    const symbol handles[] = {
        {"ompi_mpi_comm_world", &out->world},
        {"ompi_mpi_byte", &out->byte},
        {"ompi_mpi_errors_return", &out->errors_return},
    };
    const symbol functions[] = {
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
    if (libraries[index].family == OPEN_MPI) {
        out->any_source = OPEN_MPI_ANY_SOURCE;
        FRIT_TRY(find_symbols(library, name, handles, FRIT_COUNT(handles)));
    } else if (dlsym(library, handles[0].name)) {
        return frit_errorf(FRIT_UNAVAILABLE,
                           "%s is Open MPI 1, not MPICH; name MPICH's folder in " FRIT_LIBRARY_PATH_VARIABLE, name);
    } else {
        *out = (frit_mpi){.world = MPICH_COMM_WORLD, MPICH_BYTE, MPICH_ERRORS_RETURN, MPICH_ANY_SOURCE};
    }
    return find_symbols(library, name, functions, FRIT_COUNT(functions));
}

/* A launcher's variables are inherited by processes that it did not start, and that cannot reach it. */
static bool can_reach_launcher(void) {
    const char *descriptor = getenv("PMI_FD");
    struct stat file;
    if (launched_families() == MPICH && descriptor)
        return fstat((int)strtol(descriptor, NULL, 10), &file) == 0 && S_ISSOCK(file.st_mode);
    if (launched_families() == OPEN_MPI)
        return getenv("PMIX_RANK");
    return launched_families();
}

frit_status frit_check_mpi(frit_mpi *out) {
    if (!can_reach_launcher())
        return frit_errorf(FRIT_FAILED_PRECONDITION,
                           "no MPI launcher started it; start the job with the mpirun of Open MPI or of MPICH");
    FRIT_TRY(frit_load_mpi(out));
    int is_started = 0, is_ended = 0, level = FRIT_MPI_THREAD_SERIALIZED;
    out->initialized(&is_started);
    out->finalized(&is_ended);
    if (is_ended)
        return frit_errorf(FRIT_FAILED_PRECONDITION, "its MPI has been finalized; leave that until the process exits");
    if (is_started)
        out->query_thread(&level);
    if (level < FRIT_MPI_THREAD_SERIALIZED)
        return frit_errorf(FRIT_FAILED_PRECONDITION,
                           "its MPI was started for one thread; start it with MPI_THREAD_SERIALIZED or more");
    return NULL;
}

int frit_mpi_local_rank(void) {
    static const char *const variables[][2] = {
        {"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
        {"MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"},
        {"PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"},
        {"MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    };
    for (size_t i = 0; i < FRIT_COUNT(variables); i++) {
        const char *rank = getenv(variables[i][0]), *size = getenv(variables[i][1]);
        if (rank && size)
            return strtol(size, NULL, 10) > 1 ? (int)strtol(rank, NULL, 10) : -1;
    }
    /* Slurm comes last, since it also starts the daemons of the launchers above. Only srun sets a step's variables. If
     * any machine has several processes, all count as such, so that they have the same number of devices. */
    const char *rank = getenv("SLURM_LOCALID");
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS"), *machines = getenv("SLURM_STEP_NUM_NODES");
    if (rank && tasks && machines && strtol(tasks, NULL, 10) > strtol(machines, NULL, 10))
        return (int)strtol(rank, NULL, 10);
    return -1;
}
