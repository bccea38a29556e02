#include "loader/packings.h"

#include "image/accesses.h"

typedef struct finder {
    frit_loader *loader;
    const frit_image *image;
    const frit_loaded_image *loaded;
    const frit_image_step *loop;
    const frit_image_step **writers; /* For each buffer, the latest loop that was found to write it. */
} finder;

typedef void (*step_visitor)(const finder *f, int64_t id);

static void visit_within(const finder *f, const frit_image_step *step, step_visitor visit) {
    frit_image_slice blocks = frit_blocks_within(step);
    for (int64_t b = 0; b < blocks.count; b++) {
        frit_ints ids = frit_image_block(f->image, blocks.first + b);
        for (int i = 0; i < ids.count; i++) {
            visit(f, ids.at[i]);
            visit_within(f, &f->image->steps.at[ids.at[i]], visit);
        }
    }
}

static void note_write(void *context, int64_t buffer) {
    const finder *f = context;
    f->writers[buffer] = f->loop;
}

static void note_writes(const finder *f, int64_t id) {
    frit_visit_written(f->image, &f->image->steps.at[id], note_write, (void *)f);
}

static int64_t packed_buffer(const finder *f, int64_t id) {
    const frit_packer *packer = f->loaded->routines[id].packer;
    return packer ? frit_image_list(f->image, f->image->steps.at[id].arrays).at[packer->operand] : -1;
}

static void assign_loop(const finder *f, int64_t id) {
    int64_t buffer = packed_buffer(f, id);
    if (buffer >= 0 && f->writers[buffer] != f->loop && !f->loader->steps[id].packing_loop)
        f->loader->steps[id].packing_loop = f->loop;
}

static void drop_constants(void *context) {
    const frit_loaded_image *loaded = context;
    for (int i = 0; i < loaded->buffers.count; i++)
        frit_drop_packings(&loaded->constant_owners[i]);
}

/* A step comes after those within it, so a sweep backwards meets the outer loop first. */
void frit_find_packing_owners(frit_loader *loader, frit_loaded_image *loaded) {
    const frit_image *image = loader->image;
    finder f = {.loader = loader, image, loaded};
    bool has_packers = false;
    for (int id = 0; id < image->steps.count; id++) {
        int64_t buffer = packed_buffer(&f, id);
        has_packers |= buffer >= 0;
        if (buffer >= 0 && image->buffers.at[buffer].kind == FRIT_BUFFER_CONSTANT && !loaded->constant_owners) {
            loaded->constant_owners = FRIT_ARRAY(loader->arena, frit_packing_owner, image->buffers.count);
            frit_arena_defer(loader->arena, drop_constants, loaded);
        }
    }
    f.writers = FRIT_ARRAY(loader->scratch, const frit_image_step *, has_packers ? image->buffers.count : 0);
    for (int id = image->steps.count - 1; id >= 0 && has_packers; id--) {
        f.loop = &image->steps.at[id];
        if (f.loop->kind != FRIT_STEP_WHILE)
            continue;
        note_writes(&f, id);
        visit_within(&f, f.loop, note_writes);
        visit_within(&f, f.loop, assign_loop);
    }
}
