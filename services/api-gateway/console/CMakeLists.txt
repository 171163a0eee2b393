add_custom_command(
  OUTPUT files.c
  COMMAND ${SYSTEM_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/embed.py files.c ${CONSOLE_FILES}
  DEPENDS console ${CONSOLE_FILES} embed.py
  COMMENT "Embedding the console")

pd_library(gateway_console USES gateway_dispatch pd_http)
target_sources(gateway_console PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/files.c)
