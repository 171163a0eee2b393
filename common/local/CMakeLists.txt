pd_library(pd_local USES pd_stream)
