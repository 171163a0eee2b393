pd_library(pd_spool USES pd_rpc)
