#include "runtime/tuner.h"
#include "support/test.h"

/* Returns the nanoseconds of so many runs, each of which takes the time of its way. */
static int64_t run(frit_tuner *tuner, int count, int64_t shared, int64_t alone) {
    int64_t total = 0;
    for (int i = 0; i < count; i++) {
        frit_tuned_run next = frit_next_tuned_run(tuner);
        int64_t time = next.is_alone ? alone : shared;
        if (next.is_timed)
            frit_note_tuned_run(tuner, time);
        total += time;
    }
    return total;
}

TEST(the_quicker_way_wins_and_trials_cost_little) {
    enum { RUNS = 100000, QUICK = 10000, SLOW = 20000 };
    for (int alone_wins = 0; alone_wins < 2; alone_wins++) {
        frit_tuner tuner = {0};
        int64_t total = run(&tuner, RUNS, alone_wins ? SLOW : QUICK, alone_wins ? QUICK : SLOW);
        CHECK_EQ(tuner.prefers_alone, alone_wins);
        CHECK(total < (int64_t)RUNS * QUICK / 100 * 101);
    }
}

TEST(the_choice_follows_a_change_of_the_machine) {
    frit_tuner tuner = {0};
    run(&tuner, 100000, 20000, 10000);
    run(&tuner, 100000, 5000, 10000);
    CHECK(!tuner.prefers_alone);
}

TEST(a_slight_gain_does_not_turn_the_choice) {
    frit_tuner tuner = {0};
    run(&tuner, 100000, 10000, 9800);
    CHECK(!tuner.prefers_alone);
}
