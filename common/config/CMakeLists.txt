pd_library(pd_config USES pd_base PkgConfig::yaml)
