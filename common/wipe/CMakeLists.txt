pd_library(pd_wipe)
