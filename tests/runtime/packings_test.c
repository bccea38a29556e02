#include "base/reclaim.h"
#include "runtime/packings.h"
#include "support/test.h"

enum { BYTES = 5000 };

static int packs;

static void negate(const frit_packer *self, const void *operand, void *packed, void *scratch, frit_threads *threads) {
    (void)self, (void)scratch, (void)threads;
    packs++;
    for (int i = 0; i < BYTES; i++)
        ((char *)packed)[i] = (char)-((const char *)operand)[i];
}

static const frit_packer packer = {0, BYTES, {(const int64_t[]){1, 2}, 2}, .pack = negate};
static const char elements[2 * BYTES] = {3, [BYTES] = 5};

static frit_packing_entry *borrow(frit_packing_owner *owner, int64_t offset, const frit_packer *with) {
    return frit_borrow_packing(owner, &(frit_packing_source){0, offset, sizeof elements, elements + offset}, with,
                               NULL);
}

/* The first packed byte, or 0 if there is no packing. */
static int ask(frit_packing_owner *owner, int64_t offset, const frit_packer *with) {
    frit_packing_entry *entry = borrow(owner, offset, with);
    int first = entry ? *(const signed char *)frit_packed_bytes(entry) : 0;
    frit_give_packing_back(entry);
    return first;
}

TEST(an_operand_is_packed_at_its_third_use_and_only_then) {
    frit_packing_owner owner = {.is_barred = false};
    packs = 0;
    for (int use = 1; use <= 6; use++)
        CHECK_EQ(ask(&owner, 0, &packer), use < 3 ? 0 : -3);
    CHECK_EQ(packs, 1);
    CHECK_EQ(frit_kept_packing_bytes(), BYTES);
    frit_drop_packings(&owner);
    CHECK_EQ(frit_kept_packing_bytes(), 0);
}

TEST(each_slice_and_each_layout_has_its_own_packing_up_to_a_bound) {
    frit_packing_owner owner = {.is_barred = false};
    frit_packer other = packer;
    for (int use = 0; use < 3; use++)
        ask(&owner, 0, &packer);
    CHECK_EQ(ask(&owner, BYTES, &packer), 0);
    CHECK_EQ(ask(&owner, BYTES, &packer), -5);
    for (int64_t layout = 3; layout < 20; layout++) {
        other.layout = FRIT_INTS(1, layout);
        CHECK_EQ(ask(&owner, 0, &other), 0);
        ask(&owner, 0, &other);
    }
    CHECK_EQ(frit_kept_packing_bytes(), 3 * (int64_t)sizeof elements);
    frit_drop_packings(&owner);
}

TEST(packings_give_way_but_a_borrowed_one_stays_whole) {
    frit_packing_owner owner = {.is_barred = false};
    for (int use = 0; use < 3; use++)
        ask(&owner, 0, &packer);
    frit_packing_entry *entry = borrow(&owner, 0, &packer);
    CHECK(frit_count_holdings().kept >= BYTES);
    frit_release_kept_memory();
    CHECK_EQ(frit_kept_packing_bytes(), 0);
    CHECK_EQ(*(const signed char *)frit_packed_bytes(entry), -3);
    frit_give_packing_back(entry);
    frit_release_kept_memory();
    CHECK_EQ(frit_count_holdings().in_use + frit_count_holdings().kept, 0);
}

TEST(memory_that_others_can_write_is_never_packed) {
    frit_packing_owner owner = {.is_barred = false};
    for (int use = 0; use < 3; use++)
        ask(&owner, 0, &packer);
    frit_bar_packings(&owner);
    for (int use = 0; use < 4; use++)
        CHECK_EQ(ask(&owner, 0, &packer), 0);
    CHECK_EQ(frit_kept_packing_bytes(), 0);
}
