#include "base/os/linux/topology.h"
#include "base/text.h"
#include "base/trees.h"
#include "support/test.h"

enum { COUNT = 8 };

static void add_processor(frit_arena *arena, const char *root, int number, const char *core, const char *cache,
                          const char *capacity) {
    const char *name = frit_format(arena, "cpu%d", number), *own = frit_format(arena, "%s/%s", root, name);
    make_entry(arena, root, name, NULL);
    make_entry(arena, own, "topology", NULL);
    make_entry(arena, own, "topology/thread_siblings_list", core);
    make_entry(arena, own, "cache", NULL);
    make_entry(arena, own, "cache/index3", NULL);
    make_entry(arena, own, "cache/index3/shared_cpu_list", cache);
    make_entry(arena, own, "cpu_capacity", capacity);
}

static void check_order(const char *root, int first, const int expected[COUNT]) {
    frit_processor processors[COUNT];
    for (int i = 0; i < COUNT; i++)
        processors[i] = (frit_processor){.number = i};
    frit_order_processors(root, first, processors, COUNT);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQ(processors[i].number, expected[i]);
}

TEST(cores_come_before_their_siblings_and_near_ones_first) {
    const char *root = make_root(arena);
    for (int i = 0; i < COUNT; i++)
        add_processor(arena, root, i, frit_format(arena, "%d,%d\n", i % 4, i % 4 + 4),
                      i % 4 < 2 ? "0-1,4-5\n" : "2-3,6-7\n", "1024\n");
    check_order(root, 7, (int[]){7, 2, 0, 1, 3, 6, 4, 5});
}

TEST(fast_cores_come_before_slow_ones) {
    const char *root = make_root(arena);
    for (int i = 0; i < COUNT; i++)
        add_processor(arena, root, i,
                      i < 4   ? frit_format(arena, "%d\n", i)
                      : i < 6 ? "4-5\n"
                              : "6-7\n",
                      "0-7\n", i < 4 ? "600\n" : "1024\n");
    check_order(root, 4, (int[]){4, 6, 0, 1, 2, 3, 5, 7});
}

TEST(a_system_that_says_nothing_leaves_the_numbers_in_order) {
    check_order(make_root(arena), 2, (int[]){2, 0, 1, 3, 4, 5, 6, 7});
}
