pd_library(gateway_mcp USES gateway_dispatch pd_toolbox)
