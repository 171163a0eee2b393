pd_library(builder_dockerfile USES pd_message pd_proto PkgConfig::jansson)
