pd_library(pd_channel USES pd_stream)
