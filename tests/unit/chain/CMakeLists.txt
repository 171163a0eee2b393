pd_unit_tests(USES pd_call)
