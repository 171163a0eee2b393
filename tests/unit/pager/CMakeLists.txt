pd_unit_tests(USES pager)
target_compile_definitions(pager_test_support PRIVATE PAGER_PATH="$<TARGET_FILE:paddock-pager>")
add_dependencies(pager_test_support paddock-pager)
