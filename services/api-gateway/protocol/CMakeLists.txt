pd_library(gateway_protocol USES pd_http pd_json PkgConfig::zlib)
