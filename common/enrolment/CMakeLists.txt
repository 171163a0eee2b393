pd_library(pd_enrolment USES pd_base64 pd_pki pd_rpc PkgConfig::sodium PkgConfig::zlib)
