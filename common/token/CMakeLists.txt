pd_library(pd_token USES pd_base64 pd_chain pd_json PkgConfig::jwt PkgConfig::openssl PkgConfig::sodium)
