# What the helper, the runtime and the floor must agree on.
pd_library(worker_launch USES pd_base pd_vmm)
