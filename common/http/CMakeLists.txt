pd_library(pd_http USES pd_stream llhttp PkgConfig::nghttp2 PkgConfig::openssl)
