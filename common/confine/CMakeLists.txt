pd_library(pd_confine USES pd_base PkgConfig::seccomp)
