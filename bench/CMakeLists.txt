foreach(name dense_bench fma_peak)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE frit_core)
endforeach()
