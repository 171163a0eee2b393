# protoc-c writes the messages; generate_stubs.py writes the method tables and the stubs.
find_program(PROTOC protoc REQUIRED)
find_path(PROTOBUF_INCLUDE google/protobuf/timestamp.proto REQUIRED)
# The system's Python, which has the protobuf package, even where PATH prefers another.
find_program(SYSTEM_PYTHON python3 HINTS /usr/bin REQUIRED)

set(out ${PROJECT_BINARY_DIR}/generated)
file(GLOB_RECURSE protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.proto)
set(well_known descriptor duration timestamp wrappers)
list(TRANSFORM well_known REPLACE "(.+)" "google/protobuf/\\1.proto")

# Sets `variable` to the generated files of these protos that end in `suffix`.
function(generated_files variable suffix)
  list(TRANSFORM ARGN REPLACE "(.+)\\.proto$" "${out}/\\1${suffix}" OUTPUT_VARIABLE files)
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

generated_files(messages .pb-c.c ${protos} ${well_known})
generated_files(methods .methods.c ${protos})
generated_files(stubs .rpc.c ${protos})
set(sources ${messages} ${methods} ${stubs})
list(TRANSFORM sources REPLACE "\\.c$" ".h" OUTPUT_VARIABLE headers)

add_custom_command(
  OUTPUT ${sources} ${headers} ${out}/public_services.c
  COMMAND ${CMAKE_COMMAND} -E make_directory ${out}
  COMMAND ${PROTOC} -I. -I${PROTOBUF_INCLUDE} --c_out=${out}
          --descriptor_set_out=${out}/descriptors.binpb ${protos} ${well_known}
  COMMAND ${SYSTEM_PYTHON} generate_stubs.py ${out}/descriptors.binpb ${out}
  DEPENDS ${protos} generate_stubs.py
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Generating code from the protos")

# Messages and method tables need no gRPC, so the guest agent links them too.
add_library(pd_proto STATIC ${messages} ${methods} ${out}/public_services.c)
target_include_directories(pd_proto SYSTEM PUBLIC ${out})

add_library(pd_stubs STATIC ${stubs})
target_link_libraries(pd_stubs PUBLIC pd_proto pd_rpc)
