pd_library(egress_supervisor FOLDERS . host log privileged
  USES egress_base pd_confine pd_enrolment pd_local pd_policy pd_port pd_service pd_spool pd_stubs PkgConfig::openssl)
pd_program(paddock-egress-gateway main.c USES egress_supervisor)
