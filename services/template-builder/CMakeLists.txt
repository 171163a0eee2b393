pd_add_subdirectories(${CMAKE_CURRENT_SOURCE_DIR})

pd_library(builder FOLDERS . api policy tables work
  USES builder_images builder_steps pd_call pd_db pd_policy pd_service pd_stubs pd_template PkgConfig::sodium)
pd_migrations(builder builder migrations)
pd_program(paddock-template-builder main.c USES builder)
add_dependencies(paddock-template-builder paddock-image-converter)
