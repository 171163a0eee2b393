pd_library(gateway_e2b FOLDERS . control envd USES gateway_dispatch gateway_protocol pd_http pd_json pd_port)

# The steps that each build gets are part of the program.
set(scripts ${CMAKE_CURRENT_SOURCE_DIR}/control/build_scripts)
set_source_files_properties(control/build_recipe.c PROPERTIES
  COMPILE_DEFINITIONS BUILD_SCRIPTS="${scripts}"
  OBJECT_DEPENDS "${scripts}/prepare.sh;${scripts}/finish.sh")
