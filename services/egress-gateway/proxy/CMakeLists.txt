pd_library(egress_proxy USES egress_base egress_credentials egress_inspect pd_confine pd_local)
pd_program(paddock-egress-proxy main.c USES egress_proxy pd_wipe)
