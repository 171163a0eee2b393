pd_library(pd_bulk USES pd_stream)
