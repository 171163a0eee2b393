# docs/fuzzing.md describes all this.
if(NOT PADDOCK_FUZZ AND NOT PADDOCK_UNIT_TESTS)
  return()
endif()

pd_library(fuzz_support FOLDERS support USES pd_http pd_json)
add_library(fuzz_replay OBJECT replay.c)
target_link_libraries(fuzz_replay PUBLIC PkgConfig::cmocka)
add_custom_target(fuzz_targets)

# fuzz_target(name USES target... PARSERS file...)
# The program fuzz/fuzz_<name>, of targets/<name>.c. With libFuzzer it fuzzes; otherwise it is a test
# that replays corpus/<name>. PARSERS are the sources whose coverage run.sh reports, and may be globs.
function(fuzz_target name)
  cmake_parse_arguments(arg "" "" "USES;PARSERS" ${ARGN})
  set(program fuzz_${name})
  pd_program(${program} targets/${name}.c USES fuzz_support ${arg_USES})
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  add_dependencies(fuzz_targets ${program})
  if(PADDOCK_FUZZ)
    target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(${program} PRIVATE fuzz_replay)
    add_test(NAME ${program} COMMAND ${program} ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name})
    set_tests_properties(${program} PROPERTIES TIMEOUT 120)
  endif()

  set(parsers "")
  foreach(pattern IN LISTS arg_PARSERS)
    file(GLOB files RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/${pattern})
    if(NOT files)
      message(FATAL_ERROR "The fuzz target ${name} names ${pattern}, and there is no such file.")
    endif()
    list(APPEND parsers ${files})
  endforeach()
  list(JOIN parsers "\n" lines)
  file(WRITE ${PROJECT_BINARY_DIR}/fuzz/${name}.parsers "${lines}\n")
endfunction()

set(builder services/template-builder)
set(egress services/egress-gateway)
set(gateway services/api-gateway)
set(worker services/host-worker)

fuzz_target(addresses USES egress_inspect pd_web
  PARSERS common/http/url.c common/policy/match.c common/upstream/proxy.c common/web/url.c
          ${egress}/base/name_servers.c ${egress}/inspect/addressee.c)
fuzz_target(audit_export USES pd_audit
  PARSERS common/audit/lines.c common/audit/link.c common/audit/verify.c common/audit/walk.c)
fuzz_target(build_context USES builder_context PARSERS ${builder}/context/*.c)
fuzz_target(channel USES pd_channel PARSERS common/channel/*.c)
fuzz_target(cli_files USES paddock_cli
  PARSERS cli/budget/limits.c cli/identity/provider_file.c cli/policy/document.c cli/policy/read.c
          cli/policy/target.c cli/policy/write.c cli/port/mapping.c cli/secret/value.c
          cli/frame/moment.c cli/template/ignore.c)
fuzz_target(connect USES gateway_protocol pd_rpc PARSERS ${gateway}/protocol/*.c)
fuzz_target(credentials USES egress_credentials
  PARSERS ${egress}/credentials/draft.c ${egress}/credentials/aws/c*.c
          ${egress}/credentials/aws/sigv4.c ${egress}/credentials/scrub/response.c)
fuzz_target(dns USES egress_proxy resolv PARSERS ${egress}/proxy/dns_message.c)
fuzz_target(dockerfile USES builder_dockerfile PARSERS ${builder}/dockerfile/*.c)
fuzz_target(e2b_control USES gateway_e2b
  PARSERS ${gateway}/e2b/control/*_forms.c ${gateway}/e2b/control/build_recipe.c
          ${gateway}/e2b/control/query.c ${gateway}/e2b/envd/signature.c)
fuzz_target(e2b_envd USES gateway_e2b
  PARSERS ${gateway}/e2b/envd/entry.c ${gateway}/e2b/envd/filesystem.c ${gateway}/e2b/envd/processes.c)
fuzz_target(guest_files USES guest_agent
  PARSERS services/guest-agent/boot/modules.c services/guest-agent/egress/containers.c
          services/guest-agent/guest/accounts.c services/guest-agent/monitor/redact.c)
fuzz_target(guest_reports USES worker_core PARSERS ${worker}/worker/monitor/backlog.c)
fuzz_target(http_client PARSERS common/http/client?.c common/http/syntax?.c common/http/trip.c)
fuzz_target(http_server
  PARSERS common/http/head.c common/http/http?.c common/http/syntax?.c common/http/transfer.c)
fuzz_target(image_layer USES builder_disk PARSERS ${builder}/disk/*.c)
fuzz_target(image_manifests USES builder_images
  PARSERS ${builder}/oci/config.c ${builder}/oci/login.c ${builder}/oci/manifest.c
          ${builder}/oci/reference.c)
fuzz_target(json PARSERS common/json/*.c)
fuzz_target(mcp USES pd_mcp PARSERS common/mcp/*.c)
fuzz_target(multipart USES gateway_e2b
  PARSERS ${gateway}/e2b/envd/multipart.c ${gateway}/e2b/envd/upload_body.c ${gateway}/protocol/gunzip.c)
fuzz_target(opening USES egress_proxy PARSERS ${egress}/proxy/opening.c)
fuzz_target(policy USES pd_policy PARSERS common/policy/*.c)
fuzz_target(ports USES gateway_ports
  PARSERS ${gateway}/dispatch/port_*.c ${gateway}/ports/passage.c ${gateway}/ports/secrecy.c
          ${gateway}/ports/visitor.c)
fuzz_target(protobuf PARSERS common/message/check.c common/json/encode.c)
fuzz_target(proxy_reports USES egress_supervisor
  PARSERS common/local/link.c ${egress}/base/slate.c ${egress}/supervisor/log/entry.c)
fuzz_target(s3 USES pd_blob PARSERS common/blob/s3/credentials.c common/blob/s3/documents.c)
fuzz_target(scheduler_requests USES scheduler_policy
  PARSERS services/scheduler/policy/provider.c services/scheduler/policy/request.c
          services/scheduler/policy/scope.c)
fuzz_target(scrub USES egress_credentials
  PARSERS common/scrub/*.c ${egress}/credentials/scrub/decoder.c ${egress}/credentials/scrub/*filter.c)
fuzz_target(settings USES pd_config PARSERS common/config/*.c)
fuzz_target(store_formats USES snapshot_store
  PARSERS services/snapshot-store/format/block.c services/snapshot-store/format/r*.c
          services/snapshot-store/format/segment.c)
fuzz_target(tokens USES pd_token pd_pki
  PARSERS common/token/jwk.c common/token/outside_token.c common/token/token.c)
fuzz_target(tool_registry USES tool_gateway
  PARSERS services/tool-gateway/catalogue/index.c services/tool-gateway/catalogue/listing.c
          services/tool-gateway/catalogue/words.c services/tool-gateway/registry/se*.c)
fuzz_target(vmm USES worker_runtime
  PARSERS ${worker}/launch/protocol.c ${worker}/runtime/firecracker/api.c ${worker}/runtime/mappings.c
          ${worker}/runtime/qemu/qmp.c)
fuzz_target(volume_requests USES worker_volumes
  PARSERS ${worker}/volumes/replies.c ${worker}/volumes/requests.c)
fuzz_target(words USES pd_call pd_enrolment pd_port pd_token
  PARSERS common/base/text.c common/call/page.c common/enrolment/invitation.c common/json/forms.c
          common/port/ssh.c common/token/base64url.c)
