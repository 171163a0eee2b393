pd_library(pd_base)
