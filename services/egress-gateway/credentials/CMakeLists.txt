pd_library(egress_credentials FOLDERS . aws scrub
  USES egress_base pd_base64 pd_http pd_policy pd_scrub
       PkgConfig::brotli PkgConfig::openssl PkgConfig::sodium PkgConfig::zlib PkgConfig::zstd)
