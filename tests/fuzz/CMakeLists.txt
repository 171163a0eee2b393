# docs/fuzzing.md describes all this.
if(NOT PADDOCK_FUZZ AND NOT PADDOCK_UNIT_TESTS)
  return()
endif()

pd_library(fuzz_support FOLDERS support USES pd_http pd_json pd_web PkgConfig::archive)
add_library(fuzz_mutate OBJECT mutate.c)
add_library(fuzz_replay OBJECT replay.c)
target_link_libraries(fuzz_replay PUBLIC PkgConfig::cmocka)
add_custom_target(fuzz_targets)

# fuzz_target(name USES target... [WRAPS function...] PARSERS file...)
# The program fuzz/fuzz_<name>, whose parts are targets/<name>.c or targets/<name>/*.c. With libFuzzer
# it fuzzes; otherwise it is a test that replays their corpus. Calls of the WRAPS go to a part's
# __wrap_<function>. PARSERS are the sources whose coverage run.sh reports, and may be globs.
function(fuzz_target name)
  cmake_parse_arguments(arg "" "" "USES;WRAPS;PARSERS" ${ARGN})
  set(program fuzz_${name})
  file(GLOB parts CONFIGURE_DEPENDS targets/${name}.c targets/${name}/*.c)
  list(POP_FRONT parts first)
  pd_program(${program} ${first} USES fuzz_support ${arg_USES})
  target_sources(${program} PRIVATE ${parts})
  list(TRANSFORM arg_WRAPS PREPEND LINKER:--wrap=)
  target_link_options(${program} PRIVATE ${arg_WRAPS})
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  add_dependencies(fuzz_targets ${program})
  if(PADDOCK_FUZZ)
    target_link_libraries(${program} PRIVATE fuzz_mutate)
    target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(${program} PRIVATE fuzz_replay)
    add_test(NAME ${program} COMMAND ${program} ${CMAKE_CURRENT_SOURCE_DIR}/corpus)
    set_tests_properties(${program} PROPERTIES TIMEOUT 300)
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

set(agent services/guest-agent)
set(builder services/template-builder)
set(egress services/egress-gateway)
set(gateway services/api-gateway)
set(scheduler services/scheduler)
set(tools services/tool-gateway)
set(worker services/host-worker)

fuzz_target(builder USES builder builder_context WRAPS guest_read_text
  PARSERS ${builder}/context/*.c ${builder}/policy/names.c ${builder}/policy/request.c
          ${builder}/policy/upload_token.c ${builder}/steps/accounts.c)
fuzz_target(channel USES pd_channel PARSERS common/channel/*.c)
fuzz_target(cli USES paddock_cli pd_audit
  PARSERS cli/backup/folder.c cli/budget/limits.c cli/copy/tar.c cli/frame/moment.c
          cli/identity/provider_file.c
          cli/policy/document.c cli/policy/read.c cli/policy/target.c cli/policy/write.c
          cli/port/mapping.c cli/secret/value.c cli/template/ignore.c
          common/audit/lines.c common/audit/link.c common/audit/statement.c common/audit/verify.c
          common/audit/walk.c)
fuzz_target(connect USES gateway_protocol pd_rpc PARSERS ${gateway}/protocol/*.c)
fuzz_target(dns USES egress_proxy resolv PARSERS ${egress}/proxy/dns_message.c)
fuzz_target(dockerfile USES builder_dockerfile PARSERS ${builder}/dockerfile/*.c)
fuzz_target(gateway USES gateway WRAPS dispatcher_sign_in_browser
  PARSERS common/audit/event.c common/spool/shelf.c common/toolbox/*.c ${gateway}/console/console.c
          ${gateway}/dispatch/account.c ${gateway}/dispatch/port_*.c
          ${gateway}/e2b/control/*_forms.c ${gateway}/e2b/control/build_recipe.c
          ${gateway}/e2b/control/query.c ${gateway}/e2b/envd/entry.c ${gateway}/e2b/envd/filesystem.c
          ${gateway}/e2b/envd/processes.c ${gateway}/e2b/envd/signature.c ${gateway}/ports/passage.c
          ${gateway}/ports/secrecy.c ${gateway}/ports/visitor.c ${gateway}/sign_in.c)
fuzz_target(http
  PARSERS common/http/client?.c common/http/fields.c common/http/head.c common/http/http?.c
          common/http/syntax?.c common/http/transfer.c common/http/trip.c)
fuzz_target(image_layer USES builder_disk PARSERS ${builder}/disk/*.c)
fuzz_target(manifests USES builder_images
  PARSERS ${builder}/disk/converter/job.c ${builder}/oci/config.c ${builder}/oci/login.c
          ${builder}/oci/manifest.c ${builder}/oci/reference.c ${builder}/oci/saved.c)
fuzz_target(mcp USES pd_mcp PARSERS common/mcp/*.c)
fuzz_target(messages PARSERS common/json/*.c common/message/check.c)
fuzz_target(multipart USES gateway_e2b
  PARSERS ${gateway}/e2b/envd/multipart.c ${gateway}/e2b/envd/upload_body.c ${gateway}/protocol/gunzip.c)
fuzz_target(opening USES egress_proxy PARSERS ${egress}/proxy/opening.c)
fuzz_target(policy USES pd_policy PARSERS common/policy/*.c)
fuzz_target(scheduler USES scheduler pd_pki pd_token WRAPS pd_curl_header pd_fetch
  PARSERS common/oidc/oidc.c common/token/jwk.c common/token/outside_token.c common/token/token.c
          ${scheduler}/policy/host.c ${scheduler}/policy/mounts.c ${scheduler}/policy/provider.c
          ${scheduler}/policy/request.c ${scheduler}/policy/scope.c ${scheduler}/policy/tokens.c
          ${scheduler}/sign_in/code_flow.c)
fuzz_target(secrets USES egress_credentials
  PARSERS common/scrub/*.c ${egress}/credentials/aws/c*.c ${egress}/credentials/aws/sigv4.c
          ${egress}/credentials/draft.c ${egress}/credentials/fields.c
          ${egress}/credentials/scrub/*.c)
fuzz_target(store USES pd_blob snapshot_store
  PARSERS common/blob/s3/credentials.c common/blob/s3/documents.c
          services/snapshot-store/format/block.c services/snapshot-store/format/r*.c
          services/snapshot-store/format/segment.c)
fuzz_target(texts
  USES egress_inspect egress_supervisor guest_agent pd_budget pd_call pd_config pd_enrolment
       pd_platform pd_port pd_token
  PARSERS common/base/text.c common/budget/budget.c common/call/page.c common/chain/chain.c
          common/config/*.c common/enrolment/invitation.c common/http/url.c common/json/forms.c
          common/local/link.c common/platform/labels.c common/policy/match.c common/port/ssh.c
          common/rpc/target.c common/token/base64url.c common/upstream/proxy.c common/web/url.c
          ${agent}/boot/modules.c ${agent}/egress/containers.c ${agent}/guest/accounts.c
          ${agent}/guest/hostname.c ${agent}/monitor/redact.c ${egress}/base/name_servers.c
          ${egress}/base/slate.c ${egress}/inspect/addressee.c ${egress}/supervisor/log/entry.c)
fuzz_target(tools USES tool_gateway WRAPS pd_curl_header pd_fetch pd_reach_of_tenant
  PARSERS ${tools}/catalogue/index.c ${tools}/catalogue/listing.c ${tools}/catalogue/words.c
          ${tools}/links/errand.c ${tools}/links/remote.c ${tools}/registry/references.c
          ${tools}/registry/se*.c)
fuzz_target(worker USES pager worker_core worker_runtime worker_volumes
  PARSERS ${worker}/launch/protocol.c ${worker}/pager/client/protocol.c ${worker}/pager/store/*.c
          ${worker}/pager/transfer.c ${worker}/runtime/firecracker/api.c ${worker}/runtime/mappings.c
          ${worker}/runtime/qemu/qmp.c ${worker}/volumes/replies.c ${worker}/volumes/requests.c
          ${worker}/worker/monitor/backlog.c)
