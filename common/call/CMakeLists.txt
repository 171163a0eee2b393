pd_library(pd_call USES pd_json pd_rpc)
