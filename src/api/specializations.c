#include "api/specializations.h"

#include "runtime/lock.h"

typedef struct specialization {
    frit_arena arena; /* It does not hold this record. */
    frit_executable *executable;
    atomic_int holders; /* The list, and each launch that is using it. */
} specialization;

struct frit_specializations {
    frit_allocator *heap;
    const frit_saved *source;
    const frit_declared_signature *declared;
    frit_options options;
    frit_lock lock;
    specialization *kept[FRIT_KEPT_SPECIALIZATIONS]; /* The latest first, and then NULL. */
};

typedef struct compilation {
    const frit_specializations *all;
    const frit_launch_request *request;
    specialization *made;
} compilation;

static void let_go(specialization *one) {
    if (!one || --one->holders)
        return;
    frit_arena_end(&one->arena);
    one->arena.heap->release(one->arena.heap, one);
}

static void end_specializations(void *context) {
    frit_specializations *all = context;
    for (int i = 0; i < FRIT_KEPT_SPECIALIZATIONS; i++)
        let_go(all->kept[i]);
    frit_lock_end(&all->lock);
}

frit_specializations *frit_begin_specializations(frit_arena *arena, const frit_saved *source,
                                                 const frit_declared_signature *declared, frit_options options) {
    frit_specializations *all = FRIT_NEW(arena, frit_specializations);
    *all = (frit_specializations){arena->heap, source, declared, .options = options};
    frit_lock_begin(&all->lock, NULL, NULL);
    frit_arena_defer(arena, end_specializations, all);
    return all;
}

static bool suits(const specialization *one, const frit_launch_request *request) {
    const frit_type *parameters = frit_executable_describe(one->executable)->signature.parameters;
    for (int i = 0; i < request->argument_count; i++)
        if (!frit_type_equal(parameters[i], request->arguments[i]->type))
            return false;
    return true;
}

/* Finds the one for the request, or else takes in `fresh`, which may be NULL. That moves to the front, and is held for
 * the caller. Returns NULL if there is neither. */
static specialization *hold(frit_specializations *all, const frit_launch_request *request, specialization *fresh) {
    frit_lock_acquire(&all->lock);
    int place = 0;
    while (place + 1 < FRIT_KEPT_SPECIALIZATIONS && all->kept[place] && !suits(all->kept[place], request))
        place++;
    bool is_found = all->kept[place] && suits(all->kept[place], request);
    specialization *held = is_found ? all->kept[place] : fresh,
                   *dropped = is_found || !fresh ? fresh : all->kept[place];
    if (held) {
        for (; place > 0; place--)
            all->kept[place] = all->kept[place - 1];
        (all->kept[0] = held)->holders++;
    }
    frit_lock_release(&all->lock);
    let_go(dropped);
    return held;
}

static void compile(void *context) {
    const compilation *c = context;
    frit_arena *arena = &c->made->arena;
    frit_type *parameters = FRIT_ARRAY(arena, frit_type, c->request->argument_count);
    for (int i = 0; i < c->request->argument_count; i++) {
        frit_type type = c->request->arguments[i]->type;
        parameters[i] = (frit_type){type.dtype, frit_ints_copy(arena, type.shape)};
    }
    frit_compile_request request = {.module = frit_specialize(arena, c->all->source, c->all->declared, parameters),
                                    .options = c->all->options};
    c->made->executable = frit_compile_in(arena, &request);
}

/* Threads that arrive together may each compile, and the first stands. */
static frit_status hold_new(frit_specializations *all, const frit_launch_request *request, specialization **out) {
    compilation c = {all, request, all->heap->allocate(all->heap, sizeof(specialization))};
    if (!c.made)
        return frit_out_of_memory();
    *c.made = (specialization){frit_arena_begin(all->heap), .holders = 1};
    frit_status status = frit_catch(compile, &c);
    if (status)
        let_go(c.made);
    else
        *out = hold(all, request, c.made);
    return status;
}

frit_status frit_launch_specialized(frit_specializations *all, const frit_launch_request *request,
                                    frit_buffer **results) {
    if (request->argument_count != all->declared->parameter_count)
        return frit_errorf(FRIT_INVALID_ARGUMENT, "the program takes %d arguments, but got %d",
                           all->declared->parameter_count, request->argument_count);
    specialization *one = hold(all, request, NULL);
    if (!one)
        FRIT_TRY(hold_new(all, request, &one));
    frit_status status = frit_launch(one->executable, request, results);
    let_go(one);
    return status;
}
