# It needs Frit's headers, and links with nothing of Frit's.
add_library(toy MODULE toy.c)
target_include_directories(toy PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(toy PRIVATE m Threads::Threads)
add_dependencies(examples toy)
