pd_library(pd_oidc USES pd_http pd_token pd_web)
