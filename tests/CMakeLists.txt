# Each NAME_test.c is a program, linked with the other C files of its folder and with those of support/.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC frit_core)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.c)
if(APPLE) # These test what only Linux has, or stand in for its calls.
  list(FILTER test_sources EXCLUDE REGEX "/(faults|isa_check|options|topology)_test\\.c$")
endif()
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  get_filename_component(folder ${source} DIRECTORY)
  file(RELATIVE_PATH shared ${CMAKE_CURRENT_SOURCE_DIR} ${folder})
  string(MAKE_C_IDENTIFIER "shared_${shared}" shared)
  if(NOT TARGET ${shared})
    file(GLOB shared_sources CONFIGURE_DEPENDS ${folder}/*.c)
    list(FILTER shared_sources EXCLUDE REGEX "_test\\.c$")
    if(shared_sources)
      add_library(${shared} STATIC ${shared_sources})
      target_link_libraries(${shared} PUBLIC test_support)
    else()
      add_library(${shared} ALIAS test_support)
    endif()
  endif()
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${shared})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()

# The IR cases and the partitioner are checked in the same way as the random programs.
target_link_libraries(cases_test PRIVATE shared_random)
target_link_libraries(partition_test PRIVATE shared_random)

target_link_libraries(shared_reliability PUBLIC shared_api_public)
if(TARGET faults_test)
  target_link_libraries(shared_reliability_faults PUBLIC shared_reliability)
  foreach(call malloc calloc posix_memalign free mmap munmap mprotect pthread_create open write fsync close rename mkdir)
    target_link_options(faults_test PRIVATE -Wl,--wrap=${call} -Wl,--undefined=__wrap_${call})
  endforeach()
endif()

target_link_libraries(image_test PRIVATE shared_fuzz)
target_sources(shared_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/src/cli/npy.c ${PROJECT_SOURCE_DIR}/src/cli/zip.c)
if(FRIT_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(fuzzer fuzz/libfuzzer/entry.c fuzz/libfuzzer/mutator.c)
  target_link_libraries(fuzzer PRIVATE shared_fuzz)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

add_subdirectory(gpu/emulator EXCLUDE_FROM_ALL)

# Each header must compile alone, and all must compile together, so that no name can have two meanings.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.h ${PROJECT_SOURCE_DIR}/include/*.h)
list(TRANSFORM headers REPLACE "(.+)" "#include \"\\1\"\n" OUTPUT_VARIABLE includes)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/all_headers.c ${includes})
add_test(NAME headers_test
         COMMAND ${CMAKE_C_COMPILER} -std=c11 -D_GNU_SOURCE -Werror -fsyntax-only -I${PROJECT_SOURCE_DIR}/src
                 -I${PROJECT_SOURCE_DIR}/include -x c all_headers.c ${headers})

# One program compiles and writes an image. The other has every object of the runtime and none of the compiler, and runs it.
add_executable(write_image runtime_alone/write_image.c)
target_link_libraries(write_image PRIVATE frit_core)
add_executable(run_image runtime_alone/run_image.c)
target_link_libraries(run_image PRIVATE frit_runtime)
add_test(NAME write_image COMMAND write_image ${CMAKE_CURRENT_SOURCE_DIR}/runtime_alone/program.mlir program.image)
add_test(NAME runtime_alone_test COMMAND run_image program.image)
set_tests_properties(write_image PROPERTIES FIXTURES_SETUP image)
set_tests_properties(runtime_alone_test PROPERTIES FIXTURES_REQUIRED image)
