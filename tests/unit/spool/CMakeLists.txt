pd_unit_tests(USES pd_spool rpc_test_support)
