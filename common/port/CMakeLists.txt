pd_library(pd_port USES pd_stream)
