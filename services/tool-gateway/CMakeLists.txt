pd_library(tool_gateway FOLDERS . api catalogue endpoint links registry tables
  USES pd_audit pd_call pd_db pd_mcp pd_policy pd_scrub pd_service pd_stubs pd_web PkgConfig::sodium m)
pd_migrations(tool_gateway tools migrations)
pd_program(paddock-tool-gateway main.c USES tool_gateway)
