pd_library(pd_chain USES pd_base64 pd_message PkgConfig::sodium)
