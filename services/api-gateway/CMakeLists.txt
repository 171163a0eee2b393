pd_add_subdirectories(.)
pd_library(gateway USES gateway_console gateway_dispatch gateway_e2b gateway_mcp gateway_ports gateway_protocol gateway_reflection pd_service)
pd_program(paddock-api-gateway main.c USES gateway pd_service)
