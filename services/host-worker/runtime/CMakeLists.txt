pd_library(worker_runtime FOLDERS . qemu USES worker_launch pager_client PkgConfig::jansson)
