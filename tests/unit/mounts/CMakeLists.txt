pd_unit_tests(USES guest_agent test_mocks)
