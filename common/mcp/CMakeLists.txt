pd_library(pd_mcp USES pd_base64 pd_http pd_json PkgConfig::sodium)
