file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(frit_cli ${cli_sources})
target_link_libraries(frit_cli PRIVATE frit_core)
set_target_properties(frit_cli PROPERTIES OUTPUT_NAME frit RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(SKBUILD)
  install(TARGETS frit_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS frit_cli)
endif()

# The compiler does not report the files that FRIT_EMBED takes in.
set_source_files_properties(doctor_programs.c PROPERTIES OBJECT_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/doctor_jax.py)
set_source_files_properties(runtime.c PROPERTIES COMPILE_DEFINITIONS FRIT_RUNTIME_ARCHIVE="${archive}"
                                                 OBJECT_DEPENDS ${archive})
add_dependencies(frit_cli frit_archive)
if(FRIT_ARM_RUNTIME)
  set_property(SOURCE runtime.c APPEND PROPERTY COMPILE_DEFINITIONS FRIT_ARM_RUNTIME="${FRIT_ARM_RUNTIME}")
  set_property(SOURCE runtime.c APPEND PROPERTY OBJECT_DEPENDS ${FRIT_ARM_RUNTIME})
endif()
