# find_package(frit) gives frit::frit, which is shared, and frit::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/frit-targets.cmake)
