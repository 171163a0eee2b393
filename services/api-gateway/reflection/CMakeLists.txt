set(proto_dir ${PROJECT_SOURCE_DIR}/proto)
file(GLOB_RECURSE public CONFIGURE_DEPENDS ${proto_dir}/paddock/v1/*.proto ${proto_dir}/grpc/*.proto)
add_custom_command(
  OUTPUT catalog.c
  COMMAND ${PROTOC} -I${proto_dir} -I${PROTOBUF_INCLUDE} --include_imports --include_source_info
          --descriptor_set_out=public.binpb ${public}
  COMMAND ${SYSTEM_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/generate_catalog.py public.binpb catalog.c
  DEPENDS ${public} generate_catalog.py
  COMMENT "Generating the catalog of the public protos")

pd_library(gateway_reflection USES pd_stream)
target_sources(gateway_reflection PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/catalog.c)
