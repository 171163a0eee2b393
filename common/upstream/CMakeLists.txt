pd_library(pd_upstream USES pd_http pd_policy PkgConfig::openssl)
