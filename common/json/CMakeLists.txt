pd_library(pd_json USES pd_base64 pd_message PkgConfig::jansson PkgConfig::sodium)
