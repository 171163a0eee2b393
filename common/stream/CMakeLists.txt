pd_library(pd_stream USES pd_loop pd_message)
