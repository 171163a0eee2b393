pd_library(worker_core FOLDERS . egress guest monitor sandboxes snapshots
           USES worker_runtime worker_trust worker_volumes pd_bus pd_channel pd_enrolment pd_json pd_local
                pd_service pd_stubs pd_template pd_token)
pd_program(paddock-host-worker main.c USES worker_core)
