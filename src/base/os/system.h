/* What the systems name differently. The functions that differ are in linux/ and in macos/. */
#ifndef FRIT_BASE_OS_SYSTEM_H
#define FRIT_BASE_OS_SYSTEM_H

#ifdef __APPLE__

#ifndef __aarch64__
#error "On macOS, Frit needs Apple silicon. Build it with a compiler and a Python for arm64."
#endif

/* Its CLOCK_MONOTONIC counts whole microseconds. */
#define FRIT_STEADY_CLOCK CLOCK_UPTIME_RAW
#define FRIT_MODIFIED st_mtimespec /* The field of a `struct stat`. */
#define FRIT_CONSTANTS_SECTION "__TEXT,__const"
#define FRIT_LIBRARY_FILE(name, version) "lib" name "." version ".dylib"
#define FRIT_LIBRARY_PATH_VARIABLE "DYLD_LIBRARY_PATH"
#define FRIT_INSTALLER "brew install"
#define FRIT_COMPILER_INSTALLER "xcode-select --install"
#define FRIT_LAPACK_FILES "/System/Library/Frameworks/Accelerate.framework/Accelerate"
/* In Accelerate, the plain names are those of a LAPACK from 2009. */
#define FRIT_LAPACK_SUFFIXES "$NEWLAPACK", "_"

#else

#define FRIT_STEADY_CLOCK CLOCK_MONOTONIC
#define FRIT_MODIFIED st_mtim
#define FRIT_CONSTANTS_SECTION ".rodata"
#define FRIT_LIBRARY_FILE(name, version) "lib" name ".so." version
#define FRIT_LIBRARY_PATH_VARIABLE "LD_LIBRARY_PATH"
#define FRIT_INSTALLER "apt install"
#define FRIT_COMPILER_INSTALLER "apt install gcc"
#define FRIT_LAPACK_FILES "libopenblas.so.0", "liblapack.so.3"
#define FRIT_LAPACK_SUFFIXES "_"

#endif

#endif
