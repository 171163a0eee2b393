pd_library(scheduler_policy FOLDERS policy USES pd_budget pd_call pd_oidc pd_platform pd_policy pd_port pd_template pd_vmm)
pd_library(scheduler FOLDERS . accounts api auth events fleet history operations sign_in store
           USES scheduler_policy pd_bus pd_db pd_enrolment pd_service pd_stubs pd_token PkgConfig::sodium)
pd_migrations(scheduler scheduler migrations)
pd_program(paddock-scheduler main.c USES scheduler)
