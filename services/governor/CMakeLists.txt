pd_library(governor FOLDERS . approvals audit budgets effects egress monitoring webhooks
           USES pd_audit pd_budget pd_call pd_db pd_seal pd_service pd_stubs pd_token pd_web)
pd_migrations(governor governor migrations)
pd_program(paddock-governor main.c USES governor)
