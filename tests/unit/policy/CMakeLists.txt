pd_unit_tests(USES pd_policy pd_json)
