pd_unit_tests(USES gateway pd_pki)
