/* Runs the program that export.py wrote, which takes an f32[2, 3] and returns an f32[2, 2]. */
#include <frit/frit.h>

#include <stdio.h>

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s PROGRAM\n", argv[0]);
        return 2;
    }
    float x[2][3] = {{0, 1, 2}, {3, 4, 5}}, y[2][2];
    frit_context *context = NULL;
    frit_program *program = NULL;
    frit_buffer *argument = NULL, *result = NULL;

    frit_status error = frit_context_create(NULL, &context);
    if (!error)
        error = frit_program_load(context, argv[1], NULL, &program);
    if (!error)
        error = frit_buffer_wrap(frit_context_device(context, 0), (frit_type){FRIT_F32, FRIT_INTS(2, 3)}, x, NULL, NULL,
                                 &argument);
    if (!error)
        error = frit_program_run(program, &argument, 1, &result, 1, NULL);
    if (!error)
        error = frit_buffer_read(result, y, sizeof y);
    int exit_code = error != NULL;
    if (error)
        fprintf(stderr, "%s\n", frit_status_message(error));
    else
        printf("%.4f %.4f %.4f %.4f\n", y[0][0], y[0][1], y[1][0], y[1][1]);

    frit_status_free(error);
    frit_buffer_destroy(result);
    frit_buffer_destroy(argument);
    frit_program_destroy(program);
    frit_context_destroy(context);
    return exit_code;
}
