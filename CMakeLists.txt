cmake_minimum_required(VERSION 3.20)
project(frit VERSION 0.1.0 LANGUAGES C)

option(FRIT_TESTS "Build the C tests" ON)
option(FRIT_WERROR "Treat warnings as errors" OFF)
set(FRIT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Assertions guard against our own bugs, and a wrong result is worse than a stop, so they stay in every build.
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE FRIT_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -ffp-contract=off)
if(FRIT_WERROR)
  add_compile_options(-Werror)
endif()
if(FRIT_SANITIZE)
  add_compile_options(-fsanitize=${FRIT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${FRIT_SANITIZE})
endif()
if(FRIT_SANITIZE MATCHES "thread")
  add_compile_definitions(FRIT_RANDOM_DELAYS)
endif()
if(FRIT_SANITIZE MATCHES "fuzzer")
  add_compile_options(-fsanitize-recover=pointer-overflow) # tests/fuzz/libfuzzer/entry.c judges these.
endif()

find_package(Threads REQUIRED)

# Of the systems' own folders in src/base/os, only one is built.
if(APPLE)
  set(other_system "/src/base/os/linux/")
else()
  set(other_system "/src/base/os/macos/")
endif()

# Everything but the command. A file that needs a wider instruction set says so with a target attribute.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/cli/[^/]*$|${other_system}")
# Fully instrumented, these unrolled kernels take minutes to build. Like generated code, guard pages check them too.
file(GLOB unrolled src/library/*/kernels/*.c src/library/*/kernels.c)
if(FRIT_SANITIZE MATCHES "fuzzer|thread")
  set_source_files_properties(${unrolled} PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()
# Any sanitizer checks these kernels' one source in its portable variants.
if(FRIT_SANITIZE)
  file(GLOB wide_variants src/library/linalg/kernels/avx*.c)
  set_source_files_properties(${wide_variants} PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()
# Little time is spent in these, so they are optimized for size. On x86-64 the portable kernels serve only the interpreter.
file(GLOB_RECURSE cold src/api/aot/*.c src/backends/gpu/*.c src/passes/gradient/*.c src/report/*.c)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  file(GLOB portable src/library/*/kernels/portable_*.c)
endif()
set_property(SOURCE ${cold} ${portable} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release,RelWithDebInfo>:-Os>)
# The compiler does not report the files that FRIT_EMBED takes in.
file(GLOB page_files CONFIGURE_DEPENDS src/report/page/*)
set_source_files_properties(src/report/page.c PROPERTIES OBJECT_DEPENDS "${page_files}")

# Saved machine code is loaded only by a build of the same sources.
file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS src/* include/*)
add_custom_command(OUTPUT build_id.stamp BYPRODUCTS build_id.c DEPENDS ${all_sources}
                   COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DOUTPUT=build_id.c
                           -P ${PROJECT_SOURCE_DIR}/cmake/build_id.cmake
                   COMMAND ${CMAKE_COMMAND} -E touch build_id.stamp)

# The runtime loads and runs images. A test links it without the compiler.
foreach(folder base ops kernel image runtime library loader standalone)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.c)
  list(APPEND runtime_sources ${sources})
endforeach()
list(FILTER runtime_sources EXCLUDE REGEX ${other_system})
list(REMOVE_ITEM core_sources ${runtime_sources})
add_library(frit_runtime OBJECT ${runtime_sources} ${PROJECT_BINARY_DIR}/build_id.c build_id.stamp)
target_include_directories(frit_runtime PUBLIC include src)
target_link_libraries(frit_runtime PUBLIC m Threads::Threads ${CMAKE_DL_LIBS})

# A library that Frit makes of a program is linked with this archive. The command and the Python package each have it.
add_library(frit_archive STATIC $<TARGET_OBJECTS:frit_runtime>)
set_target_properties(frit_archive PROPERTIES OUTPUT_NAME frit_runtime LINKER_LANGUAGE C)
set(archive ${PROJECT_BINARY_DIR}/libfrit_runtime.a)
add_custom_command(TARGET frit_archive POST_BUILD COMMAND ${CMAKE_STRIP} -S ${archive} VERBATIM)
set_source_files_properties(src/api/aot/sources.c PROPERTIES OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/src/standalone/abi.h)

add_library(frit_core STATIC ${core_sources} $<TARGET_OBJECTS:frit_runtime>)
target_include_directories(frit_core PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}/src>")
target_link_libraries(frit_core PUBLIC m Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(frit_core PROPERTIES OUTPUT_NAME frit EXPORT_NAME static)

# The shared library exports only what its sources mark as visible. In a build, it lies within the Python package.
add_library(frit SHARED $<TARGET_OBJECTS:frit_core> $<TARGET_OBJECTS:frit_runtime>)
target_include_directories(frit INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(frit PRIVATE m Threads::Threads ${CMAKE_DL_LIBS})
# Clang leaves the sanitizers' symbols to the program, and Apple's linker refuses undefined ones anyway.
if(NOT FRIT_SANITIZE AND NOT APPLE)
  target_link_options(frit PRIVATE -Wl,--no-undefined)
endif()
set_target_properties(frit PROPERTIES LIBRARY_OUTPUT_DIRECTORY python/frit LINKER_LANGUAGE C)
add_library(frit::frit ALIAS frit)

if(SKBUILD)
  install(TARGETS frit frit_archive LIBRARY DESTINATION frit ARCHIVE DESTINATION frit)
  install(FILES python/frit.pth python/_frit_startup.py DESTINATION .)
  # The archive of a build for Arm. With it, the wheel for x86-64 makes libraries for Arm too.
  if(FRIT_ARM_RUNTIME)
    install(FILES ${FRIT_ARM_RUNTIME} DESTINATION frit RENAME libfrit_runtime_arm.a)
  endif()
else()
  include(cmake/install.cmake)
  add_custom_target(examples)
  add_subdirectory(examples/backend)
  add_subdirectory(examples/c)
  # With PYTHONPATH set to the build's python/ folder, JAX runs on this build with nothing installed.
  file(GLOB_RECURSE python_sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS python/frit/*.py)
  file(WRITE ${PROJECT_BINARY_DIR}/python/jax_plugins/frit.py "from frit._jax import initialize\n")
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/frit/_tf)
  file(CREATE_LINK ${archive} ${PROJECT_BINARY_DIR}/python/frit/libfrit_runtime.a SYMBOLIC)
  foreach(source ${python_sources})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${source} ${PROJECT_BINARY_DIR}/${source} SYMBOLIC)
  endforeach()
endif()

add_subdirectory(src/cli)

if(FRIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

add_subdirectory(bench EXCLUDE_FROM_ALL)
