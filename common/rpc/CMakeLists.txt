pd_library(pd_rpc USES pd_stream PkgConfig::openssl ${GRPC_LIBRARY} ${GPR_LIBRARY})
