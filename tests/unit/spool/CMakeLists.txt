pd_unit_tests(USES pd_spool pd_stubs rpc_test_support)
