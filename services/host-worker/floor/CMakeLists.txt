pd_library(worker_floor USES worker_helper worker_runtime pd_bulk pd_channel)
pd_program(paddock-floor main.c USES worker_floor)
