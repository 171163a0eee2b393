pd_unit_tests(USES scheduler)
