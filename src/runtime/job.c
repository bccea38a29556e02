#include "runtime/job.h"

#include "base/clock.h"
#include "base/table.h"

#include <sched.h>
#include <time.h>

enum {
    CLAIMS_PER_SHARE = 8, /* A claim takes this part of what is left: few claims, and small last ones. */
    LEVEL_BITS = 3,       /* A node of the tree has 8 children. */
    UNIT_BITS = 15,
    /* After so many jobs all tags are renewed, so that comparing two never wraps around. */
    RENEWAL_GENERATIONS = 1 << 30,
};

/* Each word has its generation in its upper half. Below that a share has this bit, its end and its first free unit. */
static const uint64_t SEATED = UINT64_C(1) << 2 * UNIT_BITS;

static uint64_t tag_of(uint64_t word) {
    return word & ~(uint64_t)UINT32_MAX;
}

/* Above 0 if the word is of a later job, and below if it is of an earlier one. */
static int32_t age_of(uint64_t word, frit_job_notice notice) {
    return (int32_t)((uint32_t)(word >> 32) - (uint32_t)(notice >> 32));
}

static int share_begin(uint64_t share) {
    return (int)(share & FRIT_MOST_UNITS);
}

static int share_end(uint64_t share) {
    return (int)(share >> UNIT_BITS & FRIT_MOST_UNITS);
}

static int first_unit(frit_job_notice notice, int seat) {
    int seats = frit_seats_of(notice);
    return seat >= seats ? frit_units_of(notice) : (frit_units_of(notice) * seat + seats - 1) / seats;
}

/* What a share's word means to this job. That of a later job is taken, and empty. */
static uint64_t share_for(frit_job_notice notice, int seat, uint64_t word) {
    int32_t age = age_of(word, notice);
    if (age >= 0)
        return age ? SEATED : word;
    return tag_of(notice) | (uint64_t)first_unit(notice, seat + 1) << UNIT_BITS | (uint64_t)first_unit(notice, seat);
}

frit_job_notice frit_next_notice(frit_seat *seats, int capacity, uint32_t *generation, int seat_count, int64_t tasks) {
    if (*generation % RENEWAL_GENERATIONS == 0) {
        uint64_t tag = (uint64_t)++ * generation << 32;
        for (frit_seat *seat = seats; seat < seats + capacity; seat++) {
            atomic_store_explicit(&seat->share, tag, memory_order_relaxed);
            atomic_store_explicit(&seat->finished, tag, memory_order_relaxed);
        }
    }
    return (uint64_t)++ * generation << 32 | (uint64_t)seat_count << 16 | (uint64_t)frit_min(tasks, FRIT_MOST_UNITS);
}

bool frit_take_seat(frit_claimer *c) {
    _Atomic uint64_t *word = &c->seats[c->seat].share;
    for (uint64_t seen = atomic_load(word), share; !((share = share_for(c->notice, c->seat, seen)) & SEATED);) {
        frit_random_delay();
        if (atomic_compare_exchange_weak(word, &seen, share | SEATED))
            return true;
    }
    return false;
}

/* The node of the tree that covers this seat. Level 0 is just above the seats. */
typedef struct tree_node {
    int place, units;
    bool is_root;
} tree_node;

static tree_node node_above(frit_job_notice notice, int seat, int level) {
    int width = 1 << LEVEL_BITS * (level + 1), first = seat & -width;
    return (tree_node){first + level, first_unit(notice, first + width) - first_unit(notice, first),
                       width >= frit_seats_of(notice)};
}

static bool is_node_done(const frit_seat *seats, frit_job_notice notice, tree_node node) {
    uint64_t word = atomic_load(&seats[node.place].finished);
    return age_of(word, notice) > 0 || word == (tag_of(notice) | (uint64_t)node.units);
}

bool frit_is_job_done(const frit_seat *seats, frit_job_notice notice) {
    int level = 0;
    while (1 << LEVEL_BITS * (level + 1) < frit_seats_of(notice))
        level++;
    return is_node_done(seats, notice, (tree_node){level, frit_units_of(notice), true});
}

/* Whoever completes a node reports all of it to the node above. */
static void report(frit_claimer *c) {
    for (int level = 0, units = c->unreported; units; level++) {
        tree_node node = node_above(c->notice, c->seat ^ c->distance, level);
        _Atomic uint64_t *word = &c->seats[node.place].finished;
        uint64_t seen = atomic_load_explicit(word, memory_order_relaxed), sum;
        do {
            frit_random_delay();
            sum = (age_of(seen, c->notice) ? tag_of(c->notice) : seen) + (uint64_t)units;
        } while (!atomic_compare_exchange_weak(word, &seen, sum));
        bool is_complete = (uint32_t)sum == (uint32_t)node.units;
        c->ended_job = is_complete && node.is_root;
        units = is_complete && !node.is_root ? node.units : 0;
    }
    c->unreported = 0;
}

bool frit_claim_more(frit_claimer *c) {
    int seat = c->seat ^ c->distance;
    _Atomic uint64_t *word = &c->seats[seat].share;
    for (uint64_t seen = atomic_load(word);;) {
        uint64_t share = share_for(c->notice, seat, seen);
        int left = share_end(share) - share_begin(share), size = (int)frit_max(left / CLAIMS_PER_SHARE, 1);
        if (left <= 0)
            return false;
        frit_random_delay();
        bool is_own = seat == c->seat;
        if (atomic_compare_exchange_weak(word, &seen,
                                         is_own ? share + (uint64_t)size : share - ((uint64_t)size << UNIT_BITS))) {
            c->begin = is_own ? share_begin(share) : share_end(share) - size;
            c->end = c->begin + size;
            c->unreported += size;
            return true;
        }
    }
}

/* At the edge of a subtree that is done, returns its width. Otherwise returns 0. */
static int width_to_skip(const frit_claimer *c) {
    int width = 0;
    for (int level = 0; c->distance && c->distance % (1 << LEVEL_BITS * (level + 1)) == 0; level++) {
        tree_node node = node_above(c->notice, c->seat ^ c->distance, level);
        if (node.units && !is_node_done(c->seats, c->notice, node))
            break;
        width = 1 << LEVEL_BITS * (level + 1);
    }
    return width;
}

/* Seats differ only in the bits that the highest one has. */
static bool is_past_all_seats(const frit_claimer *c) {
    return c->distance >= frit_seats_of(c->notice) && (c->distance & (c->distance - 1)) == 0;
}

bool frit_claim_units(frit_claimer *c) {
    if (c->unreported) {
        report(c);
        c->distance++;
    }
    for (int skipped; !c->ended_job && !is_past_all_seats(c); c->distance += skipped ? skipped : 1) {
        if (c->distance > 1 && frit_is_job_done(c->seats, c->notice))
            break;
        skipped = width_to_skip(c);
        if (!skipped && (c->seat ^ c->distance) < frit_seats_of(c->notice) && frit_claim_more(c))
            return true;
    }
    return false;
}

void frit_leave_seat(frit_claimer *c) {
    _Atomic uint64_t *word = &c->seats[c->seat].share;
    uint64_t seen = atomic_load(word);
    while (!age_of(seen, c->notice) && !atomic_compare_exchange_weak(word, &seen, seen & ~SEATED))
        ;
    report(c);
}

#ifdef FRIT_RANDOM_DELAYS
void frit_random_delay(void) {
    enum { YIELD_ODDS = 16, SLEEP_ODDS = 1024, LONGEST_SLEEP_NS = 1 << 20 };
    uint64_t random = frit_hash_word(frit_hash_word(0, (uint64_t)frit_nanoseconds()), 0);
    if (random % SLEEP_ODDS == 0)
        nanosleep(&(struct timespec){.tv_nsec = (long)(random >> 32) % LONGEST_SLEEP_NS}, NULL);
    else if (random % YIELD_ODDS == 0)
        sched_yield();
}
#endif
