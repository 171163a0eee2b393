pd_unit_tests(USES gateway_e2b)
