/* A discrete-event simulation. Each busy core has one event: the end of the work that it is doing. */
#include "report/replay.h"

#include <math.h>

/* A task that has begun. */
typedef struct strand {
    double time; /* When it reaches `job`; or its own end, if that is -1. */
    int task, job;
    int within;     /* The job that the task is of; -1 for the whole. */
    bool is_leader; /* Of that job. */
} strand;

typedef struct job_state {
    strand waiting; /* The task that started it. */
    double opening; /* When other cores see it. */
    int claimed, finished, seated;
    bool keeps_core; /* Its leader has no other job to help with, and so is idle until the end. */
} job_state;

struct frit_replayer {
    int cores, free_cores;
    double hand_over;
    const frit_score *score;
    strand *events; /* A binary heap. */
    int event_count;
    job_state *jobs;
    int *open; /* The jobs that have tasks to claim, oldest first. */
    int open_count;
};

frit_replayer *frit_make_replayer(frit_arena *arena, int cores, double hand_over, int most_jobs) {
    frit_replayer r = {cores, .hand_over = hand_over, .events = FRIT_ARRAY(arena, strand, cores),
                       .jobs = frit_arena_bytes(arena, sizeof(job_state) * (size_t)most_jobs),
                       .open = frit_arena_bytes(arena, sizeof(int) * (size_t)most_jobs)};
    return FRIT_COPY(arena, frit_replayer, &r, 1);
}

static double hand_over_of(const frit_replayer *r, const frit_timed_job *job) {
    return r->hand_over * log2(job->seats);
}

static void push_event(frit_replayer *r, strand s) {
    int at = r->event_count++;
    for (; at && r->events[(at - 1) / 2].time > s.time; at = (at - 1) / 2)
        r->events[at] = r->events[(at - 1) / 2];
    r->events[at] = s;
}

static strand pop_event(frit_replayer *r) {
    strand first = r->events[0], last = r->events[--r->event_count];
    int at = 0;
    for (int child; (child = 2 * at + 1) < r->event_count; at = child) {
        child += child + 1 < r->event_count && r->events[child + 1].time < r->events[child].time;
        if (r->events[child].time >= last.time)
            break;
        r->events[at] = r->events[child];
    }
    r->events[at] = last;
    return first;
}

static void go_on(frit_replayer *r, strand s, double time, int job) {
    s.job = job;
    s.time = time + (job < 0 ? r->score->tasks[s.task].after : r->score->jobs[job].before);
    push_event(r, s);
}

static void claim_task(frit_replayer *r, int job, double time, bool is_leader) {
    int task = r->score->jobs[job].first_task + r->jobs[job].claimed++;
    go_on(r, (strand){.task = task, .within = job, is_leader}, time, r->score->tasks[task].first_job);
}

static void open_job(frit_replayer *r, strand s) {
    const frit_timed_job *job = &r->score->jobs[s.job];
    bool nests = false;
    for (int i = 0; i < job->task_count; i++)
        nests |= r->score->tasks[job->first_task + i].first_job >= 0;
    r->jobs[s.job] = (job_state){s, s.time + hand_over_of(r, job) / 2, .seated = 1, .keeps_core = !nests};
    r->open[r->open_count++] = s.job;
    claim_task(r, s.job, s.time, true);
}

static void end_task(frit_replayer *r, strand s) {
    const frit_timed_job *job = &r->score->jobs[s.within];
    job_state *state = &r->jobs[s.within];
    state->finished++;
    if (state->claimed < job->task_count) {
        claim_task(r, s.within, s.time, s.is_leader);
        return;
    }
    r->free_cores += !(s.is_leader && state->keeps_core);
    if (state->finished < job->task_count)
        return;
    r->free_cores -= !state->keeps_core;
    go_on(r, state->waiting, s.time + (state->seated > 1 ? hand_over_of(r, job) / 2 : 0), job->next_job);
}

static void seat_free_cores(frit_replayer *r, double now) {
    int kept = 0;
    for (int i = 0; i < r->open_count; i++) {
        const frit_timed_job *job = &r->score->jobs[r->open[i]];
        job_state *state = &r->jobs[r->open[i]];
        for (; r->free_cores && state->seated < job->seats && state->claimed < job->task_count; r->free_cores--) {
            state->seated++;
            claim_task(r, r->open[i], fmax(now, state->opening), false);
        }
        if (state->seated < job->seats && state->claimed < job->task_count)
            r->open[kept++] = r->open[i];
    }
    r->open_count = kept;
}

double frit_replay(frit_replayer *r, const frit_score *score) {
    r->score = score;
    r->free_cores = r->cores - 1;
    r->event_count = r->open_count = 0;
    go_on(r, (strand){.within = -1}, 0, score->tasks->first_job);
    for (;;) {
        strand s = pop_event(r);
        if (s.job >= 0)
            open_job(r, s);
        else if (s.within >= 0)
            end_task(r, s);
        else
            return s.time;
        seat_free_cores(r, s.time);
    }
}

static double longest_path(const frit_replayer *r, const frit_score *score, const frit_timed_task *task) {
    double seconds = task->after;
    for (int j = task->first_job; j >= 0; j = score->jobs[j].next_job) {
        const frit_timed_job *job = &score->jobs[j];
        double longest = 0;
        for (int i = 0; i < job->task_count; i++)
            longest = fmax(longest, longest_path(r, score, &score->tasks[job->first_task + i]));
        seconds += job->before + hand_over_of(r, job) + longest;
    }
    return seconds;
}

double frit_replay_unbounded(const frit_replayer *replayer, const frit_score *score) {
    return longest_path(replayer, score, score->tasks);
}
