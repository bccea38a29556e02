/* List scheduling. A step that is too short to fill the machine moves up to the earliest *wave* after all that it
 * depends on, and the steps of a wave run at once, each as a job of its own:
 *
 *     a1 = f(x); a2 = g(a1); b1 = h(x); b2 = k(b1)    ->    {a1 = f(x); b1 = h(x)}; {a2 = g(a1); b2 = k(b1)}
 *
 * A step depends on the last to write a buffer that it uses, and on all that use a buffer that it writes. Its buffers
 * are live from the time of its wave on, and offsets are assigned only afterwards. So reusing memory adds no
 * dependences, and the usual check of the offsets covers waves too. */
#include "loader/waves.h"

#include "image/accesses.h"

#include <math.h>

enum {
    MOST_MEMBERS = 256,
    LOOK_BACK = 48,     /* Waves. It bounds the time of this pass, and how far a step moves from its readers. */
    TINIEST_SHARE = 16, /* A step of less than this part of a task is not worth moving. */
};

typedef struct wave {
    FRIT_VECTOR(int64_t) steps;
    double cycles, longest;
    int time; /* -1 if no other step may join it. */
} wave;

frit_wave_former frit_begin_waves(frit_loader *loader, frit_buffer_table buffers, int64_t *live_bytes,
                                  int64_t most_live_bytes) {
    return (frit_wave_former){loader,
                              buffers,
                              live_bytes,
                              most_live_bytes,
                              FRIT_ARRAY(loader->scratch, int, buffers.count),
                              .used_in = FRIT_ARRAY(loader->scratch, int, buffers.count)};
}

/* A handler may have effects, and a small loop uses the executor's table of addresses as its own. */
static bool may_move(const frit_image_step *step) {
    return (step->kind == FRIT_STEP_FUSION || (step->kind == FRIT_STEP_LIBRARY && step->op != FRIT_OP_CUSTOM_CALL)) &&
           step->arrays.count <= FRIT_MOST_WAVE_ARRAYS;
}

typedef struct placing {
    frit_wave_former *former;
    int number; /* Of a wave. */
} placing;

static void follow_users(void *context, int64_t buffer) {
    placing *p = context;
    if (p->former->buffers.at[buffer].bytes)
        p->number = (int)frit_max(p->number, p->former->used_in[buffer]);
}

static void note_write(void *context, int64_t buffer) {
    const placing *p = context;
    if (p->former->buffers.at[buffer].bytes)
        p->former->written_in[buffer] = p->number;
}

static frit_ints buffers_of(const frit_wave_former *f, const frit_image_step *step, int64_t *room) {
    if (step->kind != FRIT_STEP_COPY)
        return frit_image_list(f->loader->image, step->arrays);
    room[0] = step->copy.from;
    room[1] = step->copy.to;
    return (frit_ints){room, 2};
}

static int last_dependence(frit_wave_former *f, const frit_image_step *step, frit_ints used) {
    placing p = {f, 0};
    for (int i = 0; i < used.count; i++)
        p.number = (int)frit_max(p.number, f->written_in[used.at[i]]);
    frit_visit_written(f->loader->image, step, follow_users, &p);
    return p.number;
}

/* The earliest time, but none before `wanted`, from which there is room for the buffers that the step begins. */
static int earliest_room(const frit_wave_former *f, frit_ints used, int now, int wanted) {
    int64_t bytes = 0;
    for (int i = 0; i < used.count; i++) {
        const frit_image_buffer *buffer = &f->buffers.at[used.at[i]];
        bytes = frit_add_saturating(bytes, frit_takes_scratch(buffer) && buffer->first > wanted ? buffer->bytes : 0);
    }
    while (now > wanted && bytes <= f->most_live_bytes - f->live_bytes[now - 1])
        now--;
    return now;
}

static void move_to(const frit_wave_former *f, const frit_image_step *step, frit_ints used, int time) {
    for (int i = 0; i < used.count; i++) {
        frit_image_buffer *buffer = &f->buffers.at[used.at[i]];
        for (; frit_takes_scratch(buffer) && buffer->first > time; buffer->first--)
            f->live_bytes[buffer->first - 1] += frit_round_up(buffer->bytes, FRIT_ALIGNMENT);
    }
    f->buffers.at[step->workspace].first = f->buffers.at[step->workspace].last = time;
}

/* Cutting a step for more threads costs more, so what fills the machine grows faster than the threads do. */
static double cycles_that_fill(const frit_machine *machine, int threads) {
    return machine->costs.task * threads * threads;
}

/* Returns `end` if the step must begin a wave of its own. */
static wave *find_wave(const frit_wave_former *f, wave *from, wave *end, frit_ints used, int now, double most_cycles) {
    while (from < end && (from->time < 0 || from->cycles > most_cycles || from->steps.count == MOST_MEMBERS))
        from++;
    int time = from < end ? earliest_room(f, used, now, from->time) : now;
    while (from < end && (from->time < time || from->cycles > most_cycles || from->steps.count == MOST_MEMBERS))
        from++;
    return from;
}

/* If all but its longest step are not worth a task, they run in turn. */
static void finish_wave(const frit_wave_former *f, const wave *w, int threads) {
    const frit_machine *machine = frit_machine_of(f->loader->request.options);
    double helpers = fmin(frit_tasks_worth(machine, w->cycles - w->longest), threads - 1);
    if (helpers >= 1)
        f->loader->steps[w->steps.at[0]].wave = (frit_wave){w->steps.count, 1 + (int)helpers, w->cycles};
}

frit_ints frit_form_waves(frit_wave_former *f, frit_ints block, int threads) {
    frit_loader *loader = f->loader;
    const frit_machine *machine = frit_machine_of(loader->request.options);
    double filling = cycles_that_fill(machine, threads);
    wave *waves = FRIT_ARRAY(loader->scratch, wave, block.count), *end = waves, *open = waves;
    int base = f->wave_count + 1;
    for (const int64_t *id = block.at; id < block.at + block.count; id++) {
        const frit_image_step *step = &loader->image->steps.at[*id];
        frit_ints used = buffers_of(f, step, (int64_t[2]){0});
        double cycles = loader->steps[*id].cycles;
        int now = may_move(step) ? f->buffers.at[step->workspace].first : -1;
        wave *w = end;
        if (now >= 0 && cycles < filling && (threads > 2 || cycles * TINIEST_SHARE >= machine->costs.task)) {
            int64_t first = frit_max(last_dependence(f, step, used) + 1 - base, end - waves - LOOK_BACK);
            w = find_wave(f, waves + frit_max(first, open - waves), end, used, now, 2 * filling);
        }
        if (w == end)
            end++->time = now;
        else
            move_to(f, step, used, w->time);
        FRIT_PUSH(loader->scratch, w->steps, *id);
        w->cycles += cycles;
        w->longest = fmax(w->longest, cycles);
        placing placed = {f, base + (int)(w - waves)};
        frit_visit_written(loader->image, step, note_write, &placed);
        for (int i = 0; i < used.count; i++)
            f->used_in[used.at[i]] = (int)frit_max(f->used_in[used.at[i]], placed.number);
        open = now < 0 && step->kind != FRIT_STEP_COPY ? end : open;
    }
    f->wave_count += (int)(end - waves);
    if (end - waves == block.count)
        return block;
    int64_t *order = FRIT_ARRAY(loader->arena, int64_t, block.count), *next = order;
    for (const wave *w = waves; w < end; next += w++->steps.count) {
        memcpy(next, w->steps.at, sizeof *next * (size_t)w->steps.count);
        finish_wave(f, w, threads);
    }
    return (frit_ints){order, block.count};
}
