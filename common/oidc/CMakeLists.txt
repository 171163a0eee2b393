pd_library(pd_oidc USES pd_token pd_web)
