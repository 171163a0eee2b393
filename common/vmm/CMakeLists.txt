pd_library(pd_vmm USES pd_base)
