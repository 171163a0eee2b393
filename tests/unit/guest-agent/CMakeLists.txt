pd_unit_tests(USES guest_agent PkgConfig::jansson)
