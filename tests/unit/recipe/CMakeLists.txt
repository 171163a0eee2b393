pd_unit_tests(USES builder_steps guest_agent pd_json)
