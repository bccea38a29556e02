#include "cli/session.h"

#include "cli/npy.h"
#include "cli/zip.h"

#define BYTECODE_MAGIC "ML\xEFR"

/* In the flatbuffer of a jax.export.Exported, the place in the root's table of fields that leads to the module. */
enum { EXPORTED_MODULE_FIELD = 30 };

/* 0 if it lies outside. */
static int64_t number_at(frit_str bytes, int64_t offset, size_t size) {
    uint32_t number = 0;
    if (offset >= 0 && (size_t)offset + size <= bytes.size)
        memcpy(&number, bytes.data + offset, size);
    return number;
}

/* The module within a serialized jax.export.Exported; or, if the bytes are not one, themselves. */
static frit_str exported_module(frit_str bytes) {
    int64_t root = number_at(bytes, 0, 4), fields = root - (int32_t)number_at(bytes, root, 4);
    int64_t field = root + number_at(bytes, fields + EXPORTED_MODULE_FIELD, 2);
    int64_t start = field + number_at(bytes, field, 4) + 4, size = number_at(bytes, start - 4, 4);
    if (number_at(bytes, fields, 2) <= EXPORTED_MODULE_FIELD || (size_t)(start + size) > bytes.size)
        return bytes;
    frit_str module = {bytes.data + start, (size_t)size};
    return frit_str_starts_with(module, BYTECODE_MAGIC) ? module : bytes;
}

static void refuse_other_files(frit_str bytes, const char *name) {
    if (frit_is_npy(bytes) || frit_is_zip(bytes))
        frit_fail(FRIT_INVALID_ARGUMENT, "%s is an array or an archive; the program comes first, and then its inputs",
                  name);
    if (frit_str_starts_with(bytes, "\x1F\x8B"))
        frit_fail(FRIT_INVALID_ARGUMENT, "%s is compressed with gzip; pipe it through zcat, and give `-` as its name",
                  name);
    if (frit_str_starts_with(bytes, "\xFF\xFE") || frit_str_starts_with(bytes, "\xFE\xFF"))
        frit_fail(FRIT_INVALID_ARGUMENT, "%s is in UTF-16, as PowerShell's `>` writes it; save it as UTF-8", name);
    if (frit_str_starts_with(bytes, "HloModule"))
        frit_fail(FRIT_INVALID_ARGUMENT,
                  "%s is XLA's HLO, and Frit reads StableHLO, as jax.jit(f).lower(...).as_text() gives it", name);
}

frit_session *frit_open_program(const frit_invocation *invocation, bool must_fit) {
    const char *name = frit_name_of_path(invocation->operands[0]);
    frit_str bytes = frit_read_file(invocation->arena, invocation->operands[0]);
    refuse_other_files(bytes, name);
    frit_saved source = {.program = exported_module(bytes)};
    if (frit_is_saved(bytes))
        frit_require(frit_status_wrap(frit_read_saved(bytes, &source), "%s", name));
    if (!source.source_name.size)
        source.source_name = frit_str_of(name);
    return frit_open_source(invocation->arena, source, invocation->options, must_fit);
}

void frit_drop_buffers(frit_buffer **buffers, int count) {
    for (int i = 0; buffers && i < count; i++) {
        if (buffers[i])
            frit_buffer_destroy(buffers[i]);
        buffers[i] = NULL;
    }
}

static void close_session(void *resource) {
    frit_session *session = resource;
    frit_drop_buffers(session->arguments, session->main ? session->main->parameter_count : 0);
    frit_drop_buffers(session->results, session->main ? session->main->result_count : 0);
    frit_devices_release(session->devices);
    frit_executable_destroy(session->executable);
}

frit_session *frit_open_source(frit_arena *arena, frit_saved source, frit_options options, bool must_fit) {
    source.strict = options.strict = source.strict || options.strict;
    frit_session *session = FRIT_COPY(arena, frit_session, (&(frit_session){arena, .source = source}), 1);
    frit_arena_defer(arena, close_session, session);
    frit_compile_request request = {
        .program = source.program, .source_name = source.source_name, .options = options, .takes_least = !must_fit};
    frit_require(frit_compile(arena->heap, &request, &session->executable));
    session->info = frit_executable_describe(session->executable);
    session->main = session->info->module.main;
    session->arguments = FRIT_ARRAY(arena, frit_buffer *, session->main->parameter_count);
    session->results = FRIT_ARRAY(arena, frit_buffer *, session->main->result_count);
    frit_require(frit_devices_create(arena->heap, &options, &session->devices));
    return session;
}

void frit_launch_session(frit_session *session, frit_buffer *const *arguments) {
    static const atomic_bool *cancel;
    cancel = cancel ? cancel : frit_catch_interrupts();
    frit_drop_buffers(session->results, session->main->result_count);
    frit_launch_request request = {.device = session->devices->at,
                                   .arguments = arguments,
                                   .argument_count = session->main->parameter_count,
                                   .cancel = cancel};
    frit_require(frit_launch(session->executable, &request, session->results));
    frit_require(frit_check_cancel(cancel));
}
