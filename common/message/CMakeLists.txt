pd_library(pd_message USES pd_base pd_proto)
