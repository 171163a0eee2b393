pd_library(gateway_dispatch USES pd_audit pd_call pd_http pd_port pd_rpc pd_service pd_spool pd_token PkgConfig::sodium)
