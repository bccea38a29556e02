add_executable(dense_bench dense_bench.c)
target_link_libraries(dense_bench PRIVATE frit_core)
