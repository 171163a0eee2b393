set(out ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${out}/json_sample.pb-c.c ${out}/json_sample.pb-c.h
  COMMAND ${PROTOC} -I. -I${PROTOBUF_INCLUDE} --c_out=${out} json_sample.proto
  DEPENDS json_sample.proto pd_proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_library(json_sample STATIC ${out}/json_sample.pb-c.c)
target_link_libraries(json_sample PUBLIC pd_proto)

pd_unit_tests(USES pd_json json_sample)
