pd_library(pd_scrub USES pd_http PkgConfig::sodium)
