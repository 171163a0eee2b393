pd_library(gateway_ports USES gateway_dispatch pd_http pd_json pd_port)
