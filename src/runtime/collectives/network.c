#include "runtime/collectives/network.h"

#include "base/clock.h"
#include "runtime/collectives/mpi.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { NOTICE_TAG, FIRST_TAG };

/* MPI counts in ints. */
#define PIECE_BYTES (INT64_C(1) << 30)

/* MPI moves data only while it is called, so a wait yields at first, and naps only once it is clearly a long one. */
static const double NAP_AFTER_SECONDS = 0.01;
static const struct timespec NAP = {.tv_nsec = 100000};
/* For the last messages of a process that is leaving, or that has failed. */
static const double GRACE_SECONDS = 2;

typedef struct peer {
    int64_t left_at; /* The nanosecond when it said goodbye; 0 until then. */
    void *request;   /* Of this process's notice to it. */
} peer;

static struct {
    pthread_mutex_t mutex; /* Held for each call of MPI. */
    frit_mpi mpi;
    void *comm;
    pid_t owner; /* The process that joined, or 0. */
    bool started_mpi, has_left;
    int self, count, timeout, goodbyes;
    peer *peers;
    frit_notice own; /* What this process last told the others. A notice with no error says goodbye. */
    frit_status failure;
} net = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static frit_status check(int code) {
    char text[FRIT_MPI_TEXT_BYTES + 1] = "";
    if (code)
        net.mpi.error_string(code, text, &(int){0});
    return code ? frit_errorf(FRIT_UNAVAILABLE, "MPI failed: %s", text) : NULL;
}

static bool continues_a_character(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* The cuts fall between the characters of UTF-8, because Python shows no message that has a part of one. */
frit_notice frit_notice_of(int process, frit_status status) {
    frit_notice notice = {process, .code = status ? (int32_t)frit_status_code(status) : FRIT_OK};
    const char *text = status ? frit_status_message(status) : "";
    size_t size = strlen(text), half = sizeof notice.text / 2 - sizeof " ... ";
    if (size < sizeof notice.text) {
        memcpy(notice.text, text, size + 1);
        return notice;
    }
    size_t head = half, tail = half;
    while (head > 0 && continues_a_character(text[head]))
        head--;
    while (continues_a_character(text[size - tail]))
        tail--;
    (void)snprintf(notice.text, sizeof notice.text, "%.*s ... %.*s", (int)head, text, (int)tail, text + size - tail);
    return notice;
}

frit_status frit_notice_status(const frit_notice *notice) {
    if (notice->code == FRIT_OK)
        return NULL;
    return frit_errorf((frit_code)notice->code, "process %d: %.*s", notice->process, (int)sizeof notice->text,
                       notice->text);
}

static void send_notices(frit_status cause) {
    net.own = frit_notice_of(net.self, cause);
    for (int p = 0; p < net.count; p++)
        if (p == net.self ||
            net.mpi.isend(&net.own, sizeof net.own, net.mpi.byte, p, NOTICE_TAG, net.comm, &net.peers[p].request))
            net.peers[p].request = NULL;
    int64_t start = frit_nanoseconds();
    for (int p = 0; p < net.count; p++)
        for (int done = !net.peers[p].request; !done && frit_seconds_since(start) < GRACE_SECONDS;)
            done |= net.mpi.test(&net.peers[p].request, &done, NULL) != 0;
}

/* Consumes the cause. MPI is never called again, so it never touches the memory of an abandoned message. */
static void fail(frit_status cause) {
    if (!cause || net.failure) {
        frit_status_free(cause);
        return;
    }
    net.failure = cause;
    if (!net.has_left)
        send_notices(cause);
}

static void read_notices(void) {
    for (int found = 1; found && !net.failure;) {
        frit_notice read;
        fail(check(net.mpi.iprobe(FRIT_MPI_ANY_SOURCE, NOTICE_TAG, net.comm, &found, NULL)));
        if (found && !net.failure)
            fail(
                check(net.mpi.recv(&read, sizeof read, net.mpi.byte, FRIT_MPI_ANY_SOURCE, NOTICE_TAG, net.comm, NULL)));
        if (!found || net.failure)
            return;
        if (read.code != FRIT_OK) {
            net.failure = frit_notice_status(&read);
        } else {
            net.peers[read.process].left_at = frit_nanoseconds();
            net.goodbyes++;
        }
    }
}

/* Lets go of the mutex meanwhile. */
static void pause_unlocked(bool naps) {
    pthread_mutex_unlock(&net.mutex);
    if (naps)
        nanosleep(&NAP, NULL);
    else
        sched_yield();
    pthread_mutex_lock(&net.mutex);
}

/* Returns NULL while the process is still worth waiting for. */
static frit_status give_up_on(int process, int64_t start) {
    int64_t left_at = net.peers[process].left_at;
    if (left_at > 0 && frit_seconds_since(frit_max(left_at, start)) > GRACE_SECONDS)
        return frit_errorf(FRIT_UNAVAILABLE, "process %d has ended, but process %d still needs it", process, net.self);
    if (frit_seconds_since(start) > net.timeout)
        return frit_errorf(
            FRIT_UNAVAILABLE,
            "process %d waited %d s for process %d, which has stalled, died, or waits for another; if it "
            "is only slow, raise FRIT_TIMEOUT",
            net.self, net.timeout, process);
    return NULL;
}

/* The notices are read last, because a process that fails frees what others may still be reading. */
static void await(frit_message *messages, int count) {
    int64_t start = frit_nanoseconds();
    for (int next = 0; !net.failure;) {
        for (int done = 1; next < count && done && !net.failure; next += done)
            if (messages[next].request)
                fail(check(net.mpi.test(&messages[next].request, &done, NULL)));
        read_notices();
        if (next >= count || net.failure)
            return;
        fail(give_up_on(messages[next].process, start));
        pause_unlocked(frit_seconds_since(start) >= NAP_AFTER_SECONDS);
    }
}

/* Returns whether the message goes on past this piece. */
static bool post(frit_message *m, int64_t offset) {
    int bytes = (int)frit_min(m->bytes - offset, PIECE_BYTES), tag = FIRST_TAG + m->tag;
    m->request = NULL;
    if (m->bytes <= offset || net.failure)
        return false;
    char *data = (char *)m->data + offset;
    fail(check(m->is_outgoing ? net.mpi.isend(data, bytes, net.mpi.byte, m->process, tag, net.comm, &m->request)
                              : net.mpi.irecv(data, bytes, net.mpi.byte, m->process, tag, net.comm, &m->request)));
    return offset + bytes < m->bytes;
}

static bool is_joined(void) {
    return net.owner == getpid() && !net.has_left;
}

static frit_status absent(void) {
    return frit_errorf(FRIT_FAILED_PRECONDITION,
                       "this process has left its MPI job, or was forked from one of the job's");
}

frit_status frit_network_exchange(frit_threads *seated, frit_message *messages, int count) {
    if (!is_joined())
        return absent();
    if (seated)
        frit_threads_leave(seated);
    pthread_mutex_lock(&net.mutex);
    bool has_more = true;
    for (int64_t offset = 0; has_more; offset += PIECE_BYTES) {
        has_more = false;
        for (int i = 0; i < count; i++)
            has_more |= post(&messages[i], offset);
        await(messages, count);
    }
    frit_status status = frit_status_copy(net.failure);
    pthread_mutex_unlock(&net.mutex);
    if (seated)
        (void)frit_threads_enter(seated);
    return status;
}

void frit_network_break(frit_status cause) {
    if (!is_joined())
        return;
    pthread_mutex_lock(&net.mutex);
    fail(frit_status_copy(cause));
    pthread_mutex_unlock(&net.mutex);
}

/* A process that exits without ending MPI has the launcher stop the whole job, which is what a failure calls for. */
bool frit_network_leave(void) {
    if (!is_joined())
        return true;
    pthread_mutex_lock(&net.mutex);
    int is_ended = 0;
    net.mpi.finalized(&is_ended);
    if (!net.failure && !is_ended)
        send_notices(NULL);
    net.has_left = true;
    for (int64_t start = frit_nanoseconds();
         net.started_mpi && !net.failure && !is_ended && frit_seconds_since(start) < net.timeout;) {
        read_notices();
        is_ended = net.goodbyes == net.count - 1;
        if (is_ended)
            net.mpi.finalize();
        else
            pause_unlocked(true);
    }
    bool is_sound = !net.failure && (is_ended || !net.started_mpi);
    if (!net.failure)
        net.failure = absent();
    pthread_mutex_unlock(&net.mutex);
    return is_sound;
}

static void leave_at_exit(void) {
    (void)frit_network_leave();
}

static frit_status start_mpi(void) {
    /* Without a launcher, MPI would start a job of one, or abort. */
    if (!getenv("OMPI_COMM_WORLD_SIZE") && !getenv("PMIX_RANK"))
        return frit_errorf(FRIT_FAILED_PRECONDITION,
                           "Frit's processes talk through MPI; start them with Open MPI's mpirun");
    FRIT_TRY(frit_load_mpi(&net.mpi));
    int is_started, level;
    FRIT_TRY(check(net.mpi.initialized(&is_started)));
    FRIT_TRY(check(is_started ? net.mpi.query_thread(&level)
                              : net.mpi.init_thread(NULL, NULL, FRIT_MPI_THREAD_SERIALIZED, &level)));
    net.started_mpi |= !is_started;
    if (level < FRIT_MPI_THREAD_SERIALIZED)
        return frit_errorf(FRIT_FAILED_PRECONDITION,
                           "MPI was started for one thread, and Frit needs MPI_THREAD_SERIALIZED");
    FRIT_TRY(check(net.mpi.comm_dup(net.mpi.world, &net.comm)));
    FRIT_TRY(check(net.mpi.comm_set_errhandler(net.comm, net.mpi.errors_return)));
    FRIT_TRY(check(net.mpi.comm_rank(net.comm, &net.self)));
    FRIT_TRY(check(net.mpi.comm_size(net.comm, &net.count)));
    net.peers = calloc((size_t)net.count, sizeof *net.peers);
    if (!net.peers || atexit(leave_at_exit) != 0)
        return frit_out_of_memory();
    net.owner = getpid();
    return NULL;
}

frit_status frit_network_join(int timeout, int *process, int *process_count) {
    if (net.owner && !is_joined())
        return absent();
    pthread_mutex_lock(&net.mutex);
    frit_status status = net.owner ? frit_status_copy(net.failure) : start_mpi();
    net.timeout = timeout;
    *process = net.self;
    *process_count = net.count;
    pthread_mutex_unlock(&net.mutex);
    return status;
}
