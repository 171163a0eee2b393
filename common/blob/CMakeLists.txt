pd_library(pd_blob FOLDERS . s3
           USES pd_base pd_config PkgConfig::curl PkgConfig::expat PkgConfig::openssl)
