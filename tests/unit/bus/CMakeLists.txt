pd_unit_tests(USES pd_bus pd_pki)
