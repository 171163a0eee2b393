pd_library(pager_client FOLDERS client USES pd_base)
pd_library(pager FOLDERS . mount store USES pager_client Threads::Threads)
pd_program(paddock-pager main.c USES pager pd_confine)
