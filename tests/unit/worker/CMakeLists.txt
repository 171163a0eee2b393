pd_unit_tests(USES worker_core pd_pki)
