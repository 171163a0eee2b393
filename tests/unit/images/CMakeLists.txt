pd_unit_tests(USES builder_images pd_pki)
target_compile_definitions(images_test_support PRIVATE
                           CONVERTER_PATH="$<TARGET_FILE:paddock-image-converter>")
add_dependencies(images_test_support paddock-image-converter)
