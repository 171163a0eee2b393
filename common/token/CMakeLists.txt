pd_library(pd_token USES pd_base PkgConfig::jwt PkgConfig::openssl PkgConfig::sodium)
