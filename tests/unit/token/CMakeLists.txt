pd_unit_tests(USES pd_token pd_pki)
