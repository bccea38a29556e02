# The target `cuda_emulator` builds stand-ins for NVIDIA's libraries, under their names, in the build's cuda_emulator/.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/cuda_emulator)
set(CMAKE_C_VISIBILITY_PRESET default)
include_directories(${PROJECT_SOURCE_DIR}/src)
# They may have functions that Frit does not declare. A fortified longjmp refuses to change stacks.
add_compile_options(-Wno-missing-prototypes -U_FORTIFY_SOURCE)
add_link_options(-Wl,--no-undefined)
add_custom_target(cuda_emulator)

function(add_stand_in name version)
  set(target emulated_${name}_${version})
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version})
  target_compile_definitions(${target} PRIVATE MAJOR_VERSION=${version})
  target_link_libraries(${target} PRIVATE m Threads::Threads ${CMAKE_DL_LIBS} ${driver})
  add_dependencies(cuda_emulator ${target})
endfunction()

add_stand_in(cuda 1 accesses.c arithmetic.c blocks.c cards.c launch.c memory.c modules.c races.c streams.c)
set(driver emulated_cuda_1)
foreach(version 12 13)
  add_stand_in(nvrtc ${version} nvrtc.c)
  target_compile_definitions(emulated_nvrtc_${version} PRIVATE BUILT_INS="${CMAKE_CURRENT_SOURCE_DIR}/built_ins.cuh"
                                                               DRIVER="$<TARGET_FILE:${driver}>")
  add_stand_in(cublas ${version} cublas.c)
  add_stand_in(cublasLt ${version} cublas_lt.c)
endforeach()
add_stand_in(cudnn 9 cudnn.c cudnn_descriptors.c)
add_stand_in(nccl 2 nccl.c)
