pd_unit_tests(USES pd_http pd_pki)
