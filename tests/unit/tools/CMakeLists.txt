pd_unit_tests(USES tool_gateway)
