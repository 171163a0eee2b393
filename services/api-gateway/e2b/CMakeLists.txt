pd_library(gateway_e2b USES gateway_dispatch gateway_protocol pd_http pd_json PkgConfig::zlib)
