pd_library(pd_rpc USES pd_stream ${GRPC_LIBRARY} ${GPR_LIBRARY})
