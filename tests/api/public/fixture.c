#include "api/public/fixture.h"

static void destroy_context(void *context) {
    frit_context_destroy(context);
}

static void destroy_graph(void *graph) {
    frit_graph_destroy(graph);
}

static void destroy_program(void *program) {
    frit_program_destroy(program);
}

static void destroy_buffer(void *buffer) {
    frit_buffer_destroy(buffer);
}

frit_context *new_context(frit_arena *arena, const char *name, const char *value) {
    frit_options *options;
    frit_context *context = NULL;
    frit_require(frit_options_create(NULL, &options));
    frit_status status = name ? frit_options_set(options, name, value) : NULL;
    status = status ? status : frit_context_create(options, &context);
    frit_options_destroy(options);
    frit_require(status);
    frit_arena_defer(arena, destroy_context, context);
    return context;
}

frit_graph *new_graph(frit_arena *arena) {
    frit_graph *graph;
    frit_require(frit_graph_create(&graph));
    frit_arena_defer(arena, destroy_graph, graph);
    return graph;
}

frit_program *owned_program(frit_arena *arena, frit_program *program) {
    frit_arena_defer(arena, destroy_program, program);
    return program;
}

frit_buffer *owned_buffer(frit_arena *arena, frit_buffer *buffer) {
    frit_arena_defer(arena, destroy_buffer, buffer);
    return buffer;
}

frit_buffer *new_buffer(frit_arena *arena, frit_context *context, frit_type type, const void *elements) {
    frit_buffer *buffer;
    frit_require(frit_buffer_from_host(frit_context_device(context, 0), type, elements, &buffer));
    return owned_buffer(arena, buffer);
}
