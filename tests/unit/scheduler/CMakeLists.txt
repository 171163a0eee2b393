pd_unit_tests(USES scheduler)
target_link_libraries(scheduler_test_schema PRIVATE db_test_support)
pd_migrations(scheduler_test_schema first fixtures)
target_link_libraries(scheduler_test_egress PRIVATE db_test_support rpc_test_support)
target_link_libraries(scheduler_test_support PUBLIC db_test_support rpc_test_support)
# Events stay in the outbox, where the tests count them.
target_link_options(scheduler_test_support INTERFACE
    -Wl,--wrap=relay_notify,--undefined=__wrap_relay_notify)
