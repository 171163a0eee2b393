pd_unit_tests(USES paddock_cli)
