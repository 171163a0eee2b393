pd_library(pd_audit USES pd_json pd_pki pd_token)
