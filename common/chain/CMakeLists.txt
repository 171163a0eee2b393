pd_library(pd_chain USES pd_message PkgConfig::sodium)
