pd_library(pd_template USES pd_stream)
