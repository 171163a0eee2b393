pd_library(worker_runtime FOLDERS . firecracker qemu
  USES worker_launch pager_client pd_message pd_json pd_platform llhttp PkgConfig::jansson)
