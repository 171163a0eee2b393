pd_library(pd_json USES pd_message PkgConfig::jansson PkgConfig::sodium)
