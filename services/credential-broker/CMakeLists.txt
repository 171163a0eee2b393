pd_library(credential_broker FOLDERS . issuer keys secrets
  USES pd_call pd_db pd_pki pd_policy pd_seal pd_service pd_stubs pd_token PkgConfig::sodium)
pd_migrations(credential_broker broker migrations)
pd_program(paddock-credential-broker main.c USES credential_broker)
