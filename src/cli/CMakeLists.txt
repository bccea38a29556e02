file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(frit_cli ${cli_sources})
target_link_libraries(frit_cli PRIVATE frit_core)
set_target_properties(frit_cli PROPERTIES OUTPUT_NAME frit RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(SKBUILD)
  install(TARGETS frit_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
