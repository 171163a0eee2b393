pd_unit_tests(USES egress_inspect pd_json pd_pki)
