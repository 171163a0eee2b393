pd_library(pd_pki USES pd_base PkgConfig::openssl)
