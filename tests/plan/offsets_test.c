#include "plan/plan.h"
#include "support/test.h"

typedef struct layout_check {
    frit_arena *arena;
    frit_plan plan;
} layout_check;

static void check_layout(void *context) {
    layout_check *check = context;
    frit_check_offsets(check->arena, &check->plan);
}

static frit_plan_buffer scratch(int64_t bytes, int first, int last, int64_t offset) {
    return (frit_plan_buffer){
        .kind = FRIT_BUFFER_SCRATCH, .bytes = bytes, .first = first, .last = last, .offset = offset};
}

TEST(a_chain_reuses_two_places) {
    frit_plan_buffer buffers[10];
    for (int i = 0; i < 10; i++)
        buffers[i] = scratch(1000, i, i + 1, 0);
    frit_plan plan = {.buffers = buffers, .buffer_count = 10};
    frit_assign_offsets(arena, &plan);
    CHECK_EQ(plan.scratch_bytes, 2 * 1024);
}

/* The last buffer takes the place of the three before it. Placed by weight instead, it would come first. */
TEST(neighbouring_gaps_join) {
    frit_plan_buffer buffers[] = {scratch(64, 0, 5, 0), scratch(64, 1, 1, 0), scratch(64, 1, 2, 0),
                                  scratch(64, 1, 1, 0), scratch(192, 3, 4, 0)};
    frit_plan plan = {.buffers = buffers, .buffer_count = FRIT_COUNT(buffers)};
    frit_assign_offsets(arena, &plan);
    CHECK_EQ(plan.scratch_bytes, 256);
    CHECK_EQ(buffers[4].offset, 64);
}

TEST(buffers_in_use_together_never_overlap) {
    enum { COUNT = 500 };
    frit_plan_buffer *buffers = FRIT_ARRAY(arena, frit_plan_buffer, COUNT);
    for (int i = 0; i < COUNT; i++)
        buffers[i] = scratch(1 + i * 7919 % 5000, i * 31 % 200, i * 31 % 200 + i % 23, 0);
    frit_plan plan = {.buffers = buffers, .buffer_count = COUNT};
    frit_assign_offsets(arena, &plan);
    frit_check_offsets(arena, &plan);
    for (const frit_plan_buffer *a = buffers; a < buffers + COUNT; a++)
        for (const frit_plan_buffer *b = buffers; b < a; b++)
            CHECK(a->last < b->first || b->last < a->first || a->offset + a->bytes <= b->offset ||
                  b->offset + b->bytes <= a->offset);
}

TEST(the_check_finds_faults) {
    frit_plan_buffer buffers[] = {scratch(128, 0, 5, 0), scratch(64, 1, 1, 128), scratch(64, 5, 6, 64)};
    layout_check check = {arena, {.buffers = buffers, .buffer_count = 3, .scratch_bytes = 192}};
    CHECK_ERROR(frit_catch(check_layout, &check), "overlap at offset 64");
    buffers[2].first = 6;
    frit_require(frit_catch(check_layout, &check));
    check.plan.scratch_bytes = 128;
    CHECK_ERROR(frit_catch(check_layout, &check), "outside its block");
    check.plan.scratch_bytes = 256;
    buffers[1].offset = 136;
    CHECK_ERROR(frit_catch(check_layout, &check), "offset 136, which is misaligned");
}

TEST(offsets_stay_near_the_live_bytes_where_the_replay_would_not) {
    /* Each array is a little larger than the gap that the one before leaves, and a small one is kept beside each. */
    enum { STEPS = 40 };
    frit_plan_buffer buffers[2 * STEPS];
    for (int i = 0; i < STEPS; i++) {
        buffers[i] = scratch((100 + (int64_t)i) << 10, 2 * i, 2 * i + 1, 0);
        buffers[STEPS + i] = scratch(4 << 10, 2 * i + 1, 2 * STEPS, 0);
    }
    frit_plan plan = {.buffers = buffers, .buffer_count = 2 * STEPS};
    frit_assign_offsets(arena, &plan);
    frit_check_offsets(arena, &plan);
    CHECK(100 * plan.scratch_bytes <= 103 * frit_peak_live_bytes(arena, &plan));
}
