/* The kernel IR's interpreter: the `portable` ISA, and the oracle for each emitter. */
#ifndef FRIT_KERNEL_INTERPRET_H
#define FRIT_KERNEL_INTERPRET_H

#include "kernel/kernel.h"

/* The size of the frame that one run needs for its values. */
size_t frit_interpreter_frame_bytes(const frit_kernel *kernel);
/* The frame is aligned to FRIT_ALIGNMENT. Floats follow the thread's floating-point mode, as machine code would. */
void frit_interpret(const frit_kernel *kernel, const int64_t *arguments, void *frame);

#endif
