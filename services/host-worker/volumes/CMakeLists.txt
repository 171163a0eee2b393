pd_library(worker_volumes USES pd_channel)
