pd_library(pd_call USES pd_chain pd_json pd_rpc)
