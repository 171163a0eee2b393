pd_library(credential_broker FOLDERS . keys USES pd_db pd_service pd_stubs PkgConfig::sodium)
pd_migrations(credential_broker broker migrations)
pd_program(paddock-credential-broker main.c USES credential_broker)
