/* cuDNN needs cuBLASLt to be there. Nothing calls it. */
#include <stddef.h>

size_t cublasLtGetVersion(void) {
    return (size_t)MAJOR_VERSION * 10000;
}
