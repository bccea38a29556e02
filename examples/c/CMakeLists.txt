# Outside this tree, `find_package(frit)` gives the same target.
add_executable(run_exported run_exported.c)
target_link_libraries(run_exported PRIVATE frit::frit)
add_dependencies(examples run_exported)

find_package(ZLIB QUIET)
if(ZLIB_FOUND)
  add_executable(train_mnist train_mnist.c digits.c)
  target_link_libraries(train_mnist PRIVATE frit::frit ZLIB::ZLIB m)
  add_dependencies(examples train_mnist)
else()
  message(STATUS "The example train_mnist is left out, because zlib's headers are not installed")
endif()
