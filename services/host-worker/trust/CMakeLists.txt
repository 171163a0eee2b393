pd_library(worker_trust USES pd_message PkgConfig::openssl)
