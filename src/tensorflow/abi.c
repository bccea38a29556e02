#include "tensorflow/abi.h"

#include <dlfcn.h>
#include <string.h>

frit_tf_functions frit_tf;

frit_status frit_tf_find_functions(void *library) {
    static const struct {
        const char *name;
        void *slot;
    } wanted[] = {
#define ROW(result, name, ...) {"TF_" #name, (void *)&frit_tf.name},
        FRIT_EACH_TF_FUNCTION(ROW)};
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
        void *address = dlsym(library, wanted[i].name);
        if (!address)
            return frit_errorf(FRIT_NOT_FOUND, "this TensorFlow has no %s", wanted[i].name);
        memcpy(wanted[i].slot, (const void *)&address, sizeof address);
    }
    return NULL;
}

frit_status frit_tf_outcome(const tf_status *status) {
    int code = frit_tf.GetCode(status);
    return code ? frit_errorf((frit_code)code, "%s", frit_tf.Message(status)) : NULL;
}

frit_dtype frit_tf_dtype(int dtype) {
    static const int numbers[FRIT_TOKEN] = {
        [FRIT_F32] = 1,  [FRIT_F64] = 2,  [FRIT_I32] = 3,   [FRIT_U8] = 4,      [FRIT_I16] = 5,      [FRIT_I8] = 6,
        [FRIT_C64] = 8,  [FRIT_I64] = 9,  [FRIT_BOOL] = 10, [FRIT_BF16] = 14,   [FRIT_U16] = 17,     [FRIT_C128] = 18,
        [FRIT_F16] = 19, [FRIT_U32] = 22, [FRIT_U64] = 23,  [FRIT_F8E5M2] = 24, [FRIT_F8E4M3FN] = 25};
    for (int ours = 0; dtype && ours < FRIT_TOKEN; ours++)
        if (numbers[ours] == dtype)
            return (frit_dtype)ours;
    return FRIT_TOKEN;
}
