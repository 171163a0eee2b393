pd_library(pd_web USES pd_config pd_rpc pd_stubs pd_upstream PkgConfig::curl)
