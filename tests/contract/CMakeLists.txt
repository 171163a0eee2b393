# It needs root and guest images, so tests/run.sh starts it, and not CTest.
pd_library(contract_suite USES test_mocks worker_floor worker_trust pd_local pd_pki PkgConfig::cmocka)
pd_program(paddock-contract main.c USES contract_suite)
add_dependencies(paddock-contract paddock-host-helper paddock-pager paddock-floor paddock-egress-proxy)
