#include "cli/session.h"

#include "api/devices.h"
#include "api/source.h"
#include "cli/zip.h"

frit_str frit_read_program(const frit_invocation *invocation) {
    frit_str bytes = frit_read_file(invocation->arena, invocation->operands[0]);
    if (frit_is_npy(bytes) || frit_is_zip(bytes))
        frit_fail(FRIT_INVALID_ARGUMENT, "%s is an array or an archive; the program comes first, and then its inputs",
                  frit_name_of_path(invocation->operands[0]));
    return bytes;
}

void frit_drop_buffers(frit_buffer **buffers, int count) {
    for (int i = 0; i < count; i++) {
        frit_buffer_destroy(buffers[i]);
        buffers[i] = NULL;
    }
}

static void close_session(void *resource) {
    frit_session *session = resource;
    frit_drop_buffers(session->arguments, session->signature->parameter_count);
    frit_drop_buffers(session->results, session->signature->result_count);
}

static void take_executable(frit_session *session, frit_executable *executable) {
    session->executable = executable;
    session->info = frit_executable_describe(executable);
    session->signature = &session->info->signature;
    session->arguments = FRIT_ARRAY(session->arena, frit_buffer *, session->signature->parameter_count);
    session->results = FRIT_ARRAY(session->arena, frit_buffer *, session->signature->result_count);
    frit_arena_defer(session->arena, close_session, session);
}

frit_session *frit_open_source(frit_arena *arena, frit_saved source, frit_options options, bool must_fit) {
    source.strict = options.strict = source.strict || options.strict;
    frit_session *session = FRIT_COPY(arena, frit_session, (&(frit_session){arena, .source = source}), 1);
    session->devices = frit_open_devices(arena, &options);
    session->request = (frit_compile_request){
        .program = source.program, .source_name = source.source_name, .options = options, .takes_least = !must_fit};
    /* The one command that takes a program that does not fit explains it, and so needs its graph. */
    session->request.image = must_fit ? source.image : (frit_str){0};
    frit_executable *executable = frit_compile_unless_symbolic(arena, &source, &session->request, &session->symbolic);
    if (executable)
        take_executable(session, executable);
    return session;
}

frit_session *frit_open_program(const frit_invocation *invocation, bool must_fit) {
    frit_arena *arena = invocation->arena;
    frit_saved source = frit_source_of(frit_read_program(invocation), frit_name_of_path(invocation->operands[0]));
    frit_session *session = frit_open_source(arena, source, invocation->options, must_fit);
    if (session->symbolic) {
        const frit_type *parameters =
            frit_read_shapes(session, invocation->operands + 1, invocation->operand_count - 1);
        session->request.module = frit_specialize(arena, &source, session->symbolic, parameters);
        session->request.image = (frit_str){0};
        take_executable(session, frit_compile_in(arena, &session->request));
    }
    return session;
}

void frit_launch_session(frit_session *session, frit_buffer *const *arguments) {
    static const atomic_bool *cancel; /* Kept, so that a timed call makes no system call. */
    cancel = cancel ? cancel : frit_catch_interrupts();
    frit_drop_buffers(session->results, session->signature->result_count);
    frit_launch_request request = {.device = session->devices->at,
                                   .arguments = arguments,
                                   .argument_count = session->signature->parameter_count,
                                   .cancel = cancel};
    frit_require(frit_launch(session->executable, &request, session->results));
    frit_require(frit_check_cancel(cancel));
}
