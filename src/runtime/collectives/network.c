#include "runtime/collectives/network.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/os/process.h"
#include "runtime/routine.h"

#include <math.h>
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

/* MPI moves data only while it is called. So a wait yields at first, and then naps for a share of the time that it has
 * lasted. The share is far smaller if it waits for a bulk of data, which takes many calls to move. */
static const double NAP_AFTER_SECONDS = 0.01, SHORTEST_NAP = 1e-4, LONGEST_NAP = 1e-2;
static const double NAP_SHARE = 1.0 / 64, BULK_NAP_SHARE = 1.0 / 4096;
enum { BULK_BYTES = 32 << 10 };
/* For the last messages of a process that is leaving, or that has failed. */
static const double GRACE_SECONDS = 2;
/* Between the last message and the end of MPI: many naps, since a busy machine wakes a process late. */
static const double QUIET_SECONDS = 0.5;
/* A wait this long, or half as long as the timeout, is reported. */
static const double REPORT_AFTER_SECONDS = 60;

/* Whatever the log level: a job that stands still or ends must say why. */
#define SAY(...) frit_log(FRIT_LOG_WARNING, FRIT_LOG_WARNING, __VA_ARGS__)

/* The texts of the two notices that carry no error. */
#define PAUSE "pause"
#define GOODBYE "goodbye"

typedef struct peer {
    int pauses; /* That it has begun. */
    bool has_left, was_reported;
    int64_t heard_at;        /* The nanosecond of its last pause or goodbye. */
    frit_mpi_handle request; /* Of this process's notice to it, until that is sent. */
} peer;

static struct {
    pthread_mutex_t mutex; /* Held for each call of MPI. */
    frit_mpi mpi;
    frit_mpi_handle comm;
    frit_mpi_status ignored;
    pid_t owner; /* The process that joined, or 0. */
    bool started_mpi, has_left;
    int self, count, timeout;
    int pauses;        /* That are over. */
    int64_t paused_at; /* 0 unless a pause goes on. */
    peer *peers;
    frit_notice own; /* What this process last told the others. */
    frit_status failure;
} net = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static frit_status check(int code) {
    char text[FRIT_MPI_ERROR_BYTES + 1] = "";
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

static void post_notices(frit_notice notice) {
    net.own = notice;
    for (int p = 0; p < net.count; p++) {
        net.peers[p].request = 0;
        if (p != net.self &&
            net.mpi.isend(&net.own, sizeof net.own, net.mpi.byte, p, NOTICE_TAG, net.comm, &net.peers[p].request))
            net.peers[p].request = 0;
    }
}

static bool has_sent_notice(peer *to) {
    int done = !to->request;
    if (done || net.mpi.test(&to->request, &done, &net.ignored) || done)
        to->request = 0;
    return !to->request;
}

static void flush_notices(void) {
    int64_t start = frit_nanoseconds();
    for (int p = 0; p < net.count; p++)
        while (!has_sent_notice(&net.peers[p]) && frit_seconds_since(start) < GRACE_SECONDS)
            sched_yield();
}

/* Consumes the cause. MPI is never called again, so it never touches the memory of an abandoned message. */
static void fail(frit_status cause) {
    if (!cause || net.failure) {
        frit_status_free(cause);
        return;
    }
    net.failure = cause;
    post_notices(frit_notice_of(net.self, cause));
    flush_notices();
}

static void read_notices(void) {
    for (int found = 1; found && !net.failure;) {
        frit_notice read;
        fail(check(net.mpi.iprobe(net.mpi.any_source, NOTICE_TAG, net.comm, &found, &net.ignored)));
        if (found && !net.failure)
            fail(check(net.mpi.recv(&read, sizeof read, net.mpi.byte, net.mpi.any_source, NOTICE_TAG, net.comm,
                                    &net.ignored)));
        if (!found || net.failure)
            return;
        net.failure = frit_notice_status(&read);
        peer *from = &net.peers[read.process];
        from->pauses++;
        from->has_left |= strcmp(read.text, GOODBYE) == 0;
        from->heard_at = frit_nanoseconds();
    }
}

/* Whether it sends nothing until this process pauses too. */
static bool is_silent(const peer *other) {
    return other->has_left || other->pauses > net.pauses;
}

/* One turn of a wait that began at `start`. It lets go of the mutex meanwhile. */
static void wait_for(int process, int64_t start, double nap_share) {
    double waited = frit_seconds_since(start);
    if (net.timeout && waited > net.timeout) {
        fail(frit_errorf(FRIT_UNAVAILABLE,
                         "process %d waited %d s for process %d, which has stalled, died, or waits for another; if it "
                         "is only slow, raise FRIT_TIMEOUT or unset it",
                         net.self, net.timeout, process));
        return;
    }
    if (!net.peers[process].was_reported &&
        (waited > REPORT_AFTER_SECONDS || (net.timeout && 2 * waited > net.timeout))) {
        net.peers[process].was_reported = true;
        SAY("process %d is still waiting for process %d after %.0f s", net.self, process, waited);
    }
    pthread_mutex_unlock(&net.mutex);
    double nap = fmin(fmax(waited * nap_share, SHORTEST_NAP), LONGEST_NAP);
    if (waited < NAP_AFTER_SECONDS)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * nap)}, NULL);
    pthread_mutex_lock(&net.mutex);
}

/* Returns NULL while the process is still worth waiting for. */
static frit_status give_up_on(int process, int64_t start, const atomic_bool *cancel) {
    const peer *other = &net.peers[process];
    if (is_silent(other) && frit_seconds_since(frit_max(other->heard_at, start)) > GRACE_SECONDS)
        return frit_errorf(FRIT_UNAVAILABLE, "process %d has ended, but process %d still needs it", process, net.self);
    if (cancel && *cancel && frit_nanoseconds() - start > FRIT_CANCEL_AFTER_NANOSECONDS)
        return frit_errorf(FRIT_UNAVAILABLE,
                           "process %d was interrupted while it waited for process %d, so the job cannot go on",
                           net.self, process);
    return NULL;
}

/* The notices are read last, because a process that fails frees what others may still be reading. */
static void await(frit_message *messages, int count, const atomic_bool *cancel) {
    int64_t start = frit_nanoseconds();
    for (int next = 0; !net.failure;) {
        for (int done = 1; next < count && done && !net.failure; next += done)
            if (messages[next].request)
                fail(check(net.mpi.test(&messages[next].request, &done, &net.ignored)));
        read_notices();
        if (next >= count || net.failure)
            return;
        fail(give_up_on(messages[next].process, start, cancel));
        if (!net.failure)
            wait_for(messages[next].process, start, messages[next].bytes > BULK_BYTES ? BULK_NAP_SHARE : NAP_SHARE);
    }
}

/* Returns whether the message goes on past this piece. */
static bool post(frit_message *m, int64_t offset) {
    int bytes = (int)frit_min(m->bytes - offset, PIECE_BYTES), tag = FIRST_TAG + m->tag;
    m->request = 0;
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

frit_status frit_network_exchange(frit_threads *permit_from, const atomic_bool *cancel, frit_message *messages,
                                  int count) {
    if (!is_joined())
        return absent();
    if (permit_from)
        frit_threads_leave();
    pthread_mutex_lock(&net.mutex);
    bool has_more = true;
    for (int64_t offset = 0; has_more; offset += PIECE_BYTES) {
        has_more = false;
        for (int i = 0; i < count; i++)
            has_more |= post(&messages[i], offset);
        await(messages, count, cancel);
    }
    frit_status status = net.failure ? frit_check_cancel(cancel) : NULL;
    status = status ? status : frit_status_copy(net.failure);
    pthread_mutex_unlock(&net.mutex);
    if (permit_from)
        frit_threads_step_in(permit_from);
    return status;
}

/* The script may have ended it, as with mpi4py, and then it must not be called. */
static bool has_mpi_ended(void) {
    int is_ended = 0;
    net.mpi.finalized(&is_ended);
    return is_ended;
}

void frit_network_break(frit_status cause) {
    if (!is_joined())
        return;
    pthread_mutex_lock(&net.mutex);
    if (!has_mpi_ended())
        fail(frit_status_copy(cause));
    pthread_mutex_unlock(&net.mutex);
}

void frit_network_abandon(const char *reason) {
    frit_status cause = frit_errorf(FRIT_UNAVAILABLE, "%s", reason);
    frit_network_break(cause);
    frit_status_free(cause);
}

static void begin_pause(const char *text) {
    frit_notice notice = frit_notice_of(net.self, NULL);
    (void)snprintf(notice.text, sizeof notice.text, "%s", text);
    post_notices(notice);
    net.paused_at = frit_nanoseconds();
}

/* The first process that has not paused, or may not yet know that this one has; or -1. */
static int find_straggler(void) {
    for (int p = 0; p < net.count; p++) {
        peer *other = &net.peers[p];
        if (p != net.self && !(has_sent_notice(other) && (net.has_left ? other->has_left : is_silent(other))))
            return p;
    }
    return -1;
}

static frit_pause continue_pause(double seconds) {
    for (int64_t start = frit_nanoseconds(); read_notices(), !net.failure;) {
        int straggler = find_straggler();
        if (straggler < 0) {
            net.pauses++;
            net.paused_at = 0;
            return FRIT_PAUSE_OVER;
        }
        if (frit_seconds_since(start) > seconds)
            return FRIT_PAUSE_GOES_ON;
        wait_for(straggler, net.paused_at, NAP_SHARE);
    }
    return FRIT_PAUSE_FAILED;
}

frit_pause frit_network_pause(double seconds) {
    if (!is_joined())
        return FRIT_PAUSE_OVER;
    pthread_mutex_lock(&net.mutex);
    frit_pause pause = net.failure ? FRIT_PAUSE_FAILED : FRIT_PAUSE_OVER;
    if (!net.failure && !has_mpi_ended()) {
        if (!net.paused_at)
            begin_pause(PAUSE);
        pause = continue_pause(seconds);
        if (pause == FRIT_PAUSE_FAILED) /* No call is left to report it. */
            SAY("%s", frit_status_message(net.failure));
    }
    pthread_mutex_unlock(&net.mutex);
    return pause;
}

/* A process that exits without ending MPI has the launcher stop the whole job, which is what a failure calls for.
 * MPICH's does so at once, and takes the job's status from that process. So the others first get a moment to print
 * their errors, and the status is never that of success. */
static void end_failed_job(int exit_status) {
    (void)fflush(NULL);
    sleep(1);
    if (exit_status == EXIT_SUCCESS)
        _exit(EXIT_FAILURE);
}

/* MPICH before 4.2 hangs over TCP if one process is still polling when another has begun to finalize: it answers the
 * other's flush, and nobody is left to answer its own. So each first waits until all have had their last nap. */
static void end_mpi(void) {
    nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * QUIET_SECONDS)}, NULL);
    net.mpi.finalize();
}

static void leave(int exit_status) {
    if (!is_joined())
        return;
    pthread_mutex_lock(&net.mutex);
    net.has_left = true;
    if (!net.failure && !has_mpi_ended()) {
        begin_pause(GOODBYE);
        if (!net.started_mpi)
            flush_notices();
        else if (continue_pause(INFINITY) == FRIT_PAUSE_OVER)
            end_mpi();
    }
    if (!net.failure)
        net.failure = absent();
    else if (!has_mpi_ended())
        end_failed_job(exit_status);
    pthread_mutex_unlock(&net.mutex);
}

static frit_status start_mpi(void) {
    FRIT_TRY(frit_check_mpi(&net.mpi));
    int is_started, level = FRIT_MPI_THREAD_SERIALIZED;
    FRIT_TRY(check(net.mpi.initialized(&is_started)));
    if (!is_started)
        FRIT_TRY(check(net.mpi.init_thread(NULL, NULL, FRIT_MPI_THREAD_SERIALIZED, &level)));
    net.started_mpi |= !is_started;
    FRIT_TRY(check(net.mpi.comm_dup(net.mpi.world, &net.comm)));
    FRIT_TRY(check(net.mpi.comm_set_errhandler(net.comm, net.mpi.errors_return)));
    FRIT_TRY(check(net.mpi.comm_rank(net.comm, &net.self)));
    FRIT_TRY(check(net.mpi.comm_size(net.comm, &net.count)));
    net.peers = calloc((size_t)net.count, sizeof *net.peers);
    if (!net.peers || !frit_at_exit(leave))
        return frit_out_of_memory();
    net.owner = getpid();
    if (level < FRIT_MPI_THREAD_SERIALIZED)
        return frit_errorf(FRIT_FAILED_PRECONDITION, "its MPI lacks MPI_THREAD_SERIALIZED; use a build that has it");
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

int frit_network_size(void) {
    return is_joined() ? net.count : 0;
}
