# A sanitizer has an allocator of its own, so the program that is looked into is built without one.
pd_program(wipe_probe probe/main.c USES PkgConfig::jansson)
target_sources(wipe_probe PRIVATE ${PROJECT_SOURCE_DIR}/common/wipe/wipe.c)
target_compile_options(wipe_probe PRIVATE -fno-sanitize=all -O2)
target_link_options(wipe_probe PRIVATE -fno-sanitize=all)
set_target_properties(wipe_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)

pd_unit_tests(USES pd_base)
target_compile_definitions(wipe_test_wipe PRIVATE PROBE_PATH="$<TARGET_FILE:wipe_probe>")
add_dependencies(wipe_test_wipe wipe_probe)
