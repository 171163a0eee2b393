pd_library(pd_service USES pd_config pd_rpc pd_confine pd_http pd_pki pd_wipe)
