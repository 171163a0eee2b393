pd_library(worker_helper
  USES worker_launch pd_config pd_loop PkgConfig::mnl PkgConfig::seccomp PkgConfig::sodium)
pd_program(paddock-host-helper main.c USES worker_helper)
