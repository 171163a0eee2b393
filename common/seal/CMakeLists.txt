pd_library(pd_seal USES pd_message PkgConfig::sodium)
