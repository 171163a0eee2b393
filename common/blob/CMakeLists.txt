pd_library(pd_blob USES pd_base pd_config)
