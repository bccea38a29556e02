/* Watches resident memory and the count of mappings over many runs, and many compiles of programs that are dropped. It
 * calls the plugin as JAX does, but without JAX, whose own memory would hide Frit's. */
#include "base/files.h"
#include "reliability/plugin.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    COUNT = 100000,
    WARM_COUNT = COUNT / 10,
    ALLOWED_KIB = 256, /* Under 3 bytes for each. */
    RUN_ROWS = 500,
};

typedef struct holdings {
    long resident_kib, mappings;
} holdings;

typedef struct soak {
    frit_arena arena;
    pjrt_client *client;
    pjrt_executable *executable;
    bool has_grown;
} soak;

static holdings count_holdings(frit_arena *arena) {
    const char *resident = strstr(frit_read_path(arena, "/proc/self/status").data, "RssAnon:");
    holdings now = {resident ? strtol(resident + strlen("RssAnon:"), NULL, 10) : 0, 0};
    for (const char *line = frit_read_path(arena, "/proc/self/maps").data; (line = strchr(line, '\n')); line++)
        now.mappings++;
    frit_arena_end(arena);
    return now;
}

static void run(const soak *s, int turn) {
    (void)turn;
    frit_require(run_on_plugin(s->client, s->executable, RUN_ROWS, &(uint64_t){0}));
}

static void compile_and_drop(const soak *s, int turn) {
    pjrt_executable *executable;
    frit_require(compile_on_plugin(s->client, 1 + turn * 7919 % COUNT, &executable));
    drop_from_plugin(executable);
}

static void watch(soak *s, const char *name, void (*action)(const soak *s, int turn)) {
    holdings warm = {0};
    for (int turn = 0; turn < COUNT; turn++) {
        warm = turn == WARM_COUNT ? count_holdings(&s->arena) : warm;
        action(s, turn);
    }
    holdings last = count_holdings(&s->arena);
    printf("%d %s: %+ld KiB resident and %+ld mappings, after the first %d\n", COUNT, name,
           last.resident_kib - warm.resident_kib, last.mappings - warm.mappings, WARM_COUNT);
    s->has_grown |= last.resident_kib - warm.resident_kib > ALLOWED_KIB || last.mappings > warm.mappings;
}

static void watch_both(void *context) {
    soak *s = context;
    frit_require(open_client(&s->client));
    frit_require(compile_on_plugin(s->client, RUN_ROWS, &s->executable));
    watch(s, "runs", run);
    watch(s, "compiles", compile_and_drop);
}

int main(void) {
    soak s = {.arena = frit_arena_begin(frit_system_allocator())};
    frit_status status = frit_catch(watch_both, &s);
    if (status || s.has_grown)
        (void)fprintf(stderr, "%s\n", status ? frit_status_message(status) : "Something grows.");
    return status || s.has_grown;
}
