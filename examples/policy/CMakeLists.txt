# A project of its own. Configure it in the folder that train.py wrote.
cmake_minimum_required(VERSION 3.20)
project(policy C CXX)
find_package(Threads REQUIRED)

add_executable(control_loop control_loop.c)
target_include_directories(control_loop PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(control_loop PRIVATE ${PROJECT_BINARY_DIR}/libpolicy.so m)

# This library is made in the build, so it follows any change of the export.
find_program(FRIT frit REQUIRED)
add_custom_command(OUTPUT libcarts.a carts.h DEPENDS ${PROJECT_BINARY_DIR}/policy.export
                   COMMAND ${FRIT} compile policy.export --shape rows=1,64 -o libcarts.a VERBATIM)
add_executable(batch batch.cc ${PROJECT_BINARY_DIR}/carts.h)
target_compile_features(batch PRIVATE cxx_std_17)
target_include_directories(batch PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(batch PRIVATE ${PROJECT_BINARY_DIR}/libcarts.a Threads::Threads m ${CMAKE_DL_LIBS})
