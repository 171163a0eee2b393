pd_unit_tests(USES worker_floor)
