pd_library(pd_policy USES pd_message PkgConfig::idn2 PkgConfig::jansson)
