pd_library(governor FOLDERS . audit budgets egress monitoring USES pd_audit pd_budget pd_call pd_db pd_service pd_stubs pd_token)
pd_migrations(governor governor migrations)
pd_program(paddock-governor main.c USES governor)
