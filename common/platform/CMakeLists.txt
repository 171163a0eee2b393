pd_library(pd_platform USES pd_config pd_message)
