pd_library(pd_toolbox USES pd_mcp)
