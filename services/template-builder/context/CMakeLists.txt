pd_library(builder_context USES pd_base PkgConfig::archive PkgConfig::lzma PkgConfig::sodium)
