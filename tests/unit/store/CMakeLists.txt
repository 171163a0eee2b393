add_compile_definitions(FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
pd_unit_tests(USES snapshot_store db_test_support pd_pki)
