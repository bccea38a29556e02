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

find_package(Threads REQUIRED)

# Everything but the doors. A file that needs a wider instruction set says so with a target attribute.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/(pjrt|cli)/[^/]*$")
add_library(frit_core STATIC ${core_sources})
target_include_directories(frit_core PUBLIC include src)
target_link_libraries(frit_core PUBLIC m Threads::Threads ${CMAKE_DL_LIBS})

if(FRIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
