pd_library(builder_disk USES pd_base PkgConfig::archive PkgConfig::ext2fs PkgConfig::openssl)
add_subdirectory(converter)
