pd_unit_tests(USES egress_proxy pd_json pd_pki)
add_dependencies(proxy_test_support paddock-egress-proxy)
