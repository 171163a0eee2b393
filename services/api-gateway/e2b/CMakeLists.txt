pd_library(gateway_e2b FOLDERS . control envd USES gateway_dispatch gateway_protocol pd_http pd_json pd_port)
