#include "report/replay.h"
#include "support/test.h"

enum { MOST = 64 };

static frit_score new_score(frit_arena *arena, double serial) {
    frit_score score = {FRIT_ARRAY(arena, frit_timed_task, MOST), FRIT_ARRAY(arena, frit_timed_job, MOST), 1, 0};
    score.tasks[0] = (frit_timed_task){-1, serial};
    return score;
}

/* Gives a task one more job, of equal tasks, ahead of those that it has. Returns the number of the first. */
static int add_job(frit_score *score, int task, int seats, int count, double seconds) {
    int first = score->task_count;
    score->jobs[score->job_count] = (frit_timed_job){0, seats, first, count, score->tasks[task].first_job};
    score->tasks[task].first_job = score->job_count++;
    while (score->task_count < first + count)
        score->tasks[score->task_count++] = (frit_timed_task){-1, seconds};
    return first;
}

static double replay(frit_arena *arena, const frit_score *score, int cores, double hand_over) {
    return frit_replay(frit_make_replayer(arena, cores, hand_over, MOST), score);
}

TEST(a_job_takes_whole_rounds_of_its_tasks_on_its_seats) {
    frit_score score = new_score(arena, 5);
    add_job(&score, 0, 8, 20, 1);
    CHECK(replay(arena, &score, 1, 0) == 25);
    CHECK(replay(arena, &score, 3, 0) == 12);
    CHECK(replay(arena, &score, 64, 0) == 8);
    CHECK(frit_replay_unbounded(frit_make_replayer(arena, 1, 0, MOST), &score) == 6);
}

TEST(jobs_in_turn_each_pay_the_logarithm_of_their_seats) {
    frit_score score = new_score(arena, 0);
    add_job(&score, 0, 16, 16, 100);
    add_job(&score, 0, 2, 2, 100);
    CHECK(replay(arena, &score, 16, 1) == 205);
}

TEST(jobs_within_a_job_share_the_cores) {
    frit_score score = new_score(arena, 0);
    int branch = add_job(&score, 0, 2, 2, 0);
    add_job(&score, branch, 8, 12, 1);
    add_job(&score, branch + 1, 8, 4, 1);
    CHECK(replay(arena, &score, 1, 0) == 16);
    CHECK(replay(arena, &score, 2, 0) == 8);
    CHECK(replay(arena, &score, 16, 0) == 2);
}
