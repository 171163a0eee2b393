pd_library(pd_mcp USES pd_http pd_json PkgConfig::sodium)
