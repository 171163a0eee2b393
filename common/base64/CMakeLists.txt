pd_library(pd_base64 USES PkgConfig::sodium)
