pd_add_subdirectories(.)
pd_library(gateway USES gateway_dispatch gateway_e2b gateway_ports gateway_protocol)
pd_program(paddock-api-gateway main.c USES gateway pd_service)
