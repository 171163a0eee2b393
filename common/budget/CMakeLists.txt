pd_library(pd_budget USES pd_message)
