foreach(name dense_bench fma_peak)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE frit_core)
endforeach()

add_executable(soak soak.c ../tests/reliability/plugin.c)
target_include_directories(soak PRIVATE ../tests)
target_link_libraries(soak PRIVATE frit_core)
