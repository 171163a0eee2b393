/* What the audit log is told of calls, and what happens when it cannot be told. */
#include "services/api-gateway/dispatch/account.h"

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/json/json.h"
#include "common/message/message.h"
#include "paddock/v1/files.methods.h"
#include "paddock/v1/ports.methods.h"
#include "paddock/v1/processes.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "paddock/v1/secrets.methods.h"
#include "paddock/v1/tenants.methods.h"
#include "tests/unit/gateway/stage.h"
#include "tests/unit/quotes.h"

static void assert_told(const pd_method *method, const char *request, const char *response,
                        const char *expected)
{
    pd_autoarena pd_arena arena = {0};
    pd_audit_event *event = pd_audit_event_new(account_kind(method), "", 1, &arena);
    account_request(event, quoted_message(method->request, request, &arena), &arena);
    account_response(event, quoted_message(method->response, response, &arena), &arena);
    pd_autobuffer pd_buffer text = {0};
    for (size_t i = 0; i < event->n_argv; i++)
        pd_buffer_printf(&text, "[%s] ", event->argv[i]);
    for (size_t i = 0; i < event->n_details; i++)
        pd_buffer_printf(&text, "%s=%s;", event->details[i]->key, event->details[i]->value);
    assert_string_equal(pd_buffer_text(&text), expected);
}

static void names_and_numbers_are_told_and_secrets_are_not(void **state)
{
    (void)state;
    assert_told(&pd_method_start_process,
                "{'command': {'argv': ['bHM=', '/yU='], 'env': {'A': 'SECRET', 'B=SECRET': ''},"
                " 'cwd': 'L3RtcA==', 'timeout': '2s'}, 'detach': true, 'idempotencyKey': 'SECRET'}",
                "{'event': {'started': {'pid': 7}}}",
                "[ls] [%FF%25] env=A, B;cwd=/tmp;timeout=2s;detach=true;pid=7;");
    assert_told(&pd_method_write_file, "{'target': {'path': 'L2E='}, 'data': 'U0VDUkVU'}",
                "{'file': {'size': 6}}", "path=/a;size=6;");
    assert_told(&pd_method_create_sandbox,
                "{'vcpus': 2, 'env': {'name': 'SECRET'}, 'labels': {'name': 'SECRET'},"
                " 'policy': {'rules': [{'action': 'ACTION_ALLOW', 'hosts': ['a', 'b']}],"
                " 'setHeaders': [{'host': 'a', 'headers': {'name': 'SECRET'}}]},"
                " 'image': {'reference': 'u:SECRET@r', 'credentials': {'password': 'SECRET'}}}",
                "{'accessToken': 'SECRET'}",
                "vcpus=2;policy.rules.0.action=allow;policy.rules.0.hosts=a, b;"
                "policy.set_headers.0.host=a;");
    assert_told(&pd_method_create_secret,
                "{'name': 'N', 'value': {'aws': {'accessKeyId': 'SECRET'}}}",
                "{'secret': {'version': 1, 'placeholder': 'SECRET'}}", "name=N;version=1;");
    assert_told(&pd_method_create_key, "{'role': 'ROLE_ADMIN'}",
                "{'key': {'id': 'k'}, 'secret': 'SECRET'}", "role=admin;key_id=k;");
    assert_told(
        &pd_method_fork_sandbox, "{'point': {'beforeEvent': 12}}",
        "{'children': [{'sandbox': {'id': 'c'}, 'accessToken': 'SECRET'}], 'snapshotId': 's'}",
        "point.before_event=12;snapshot_id=s;children=c;");
}

static void assert_target(const pd_method *method, const char *json, const char *expected)
{
    pd_autoarena pd_arena arena = {0};
    const ProtobufCMessage *request = quoted_message(method->request, json, &arena);
    const pd_audit_event *event = account_target(request, false, &arena);
    assert_int_equal(event->n_details, 1);
    assert_string_equal(pd_arena_format(&arena, "%s %s=%s %zu", event->action,
                                        event->details[0]->key, event->details[0]->value,
                                        account_data_size(request)),
                        expected);
}

static void input_and_traffic_name_their_target_and_their_size(void **state)
{
    (void)state;
    assert_target(&pd_method_write_input, "{'process': {'pid': 7}, 'data': 'bHM='}",
                  "input pid=7 2");
    assert_target(&pd_method_stream_input, "{'process': {'tag': 't'}, 'close': true}",
                  "input tag=t 0");
    assert_target(&pd_method_connect_port, "{'port': 80, 'data': 'bHM='}", "traffic port=80 2");
    assert_target(&pd_method_connect_port, "{'ssh': {'user': 'u'}}", "ssh user=u 0");
}

static void the_largest_command_fits_an_event_and_says_that_it_was_cut(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__StartProcessRequest *request =
        quoted_message(pd_method_start_process.request, "{'command': {}}", &arena);
    Paddock__V1__Command *command = request->command;
    command->argv = pd_arena_array(&arena, command->n_argv = 5000, sizeof *command->argv);
    for (int byte = 'x'; byte <= 0xff; byte += 0xff - 'x') {
        char *word = memset(pd_arena_alloc(&arena, 50001), byte, 50000);
        for (size_t i = 0; i < command->n_argv; i++)
            command->argv[i] = command->cwd = pd_bytes_of(word);
        pd_audit_event *event = pd_audit_event_new(PD_AUDIT_KIND(COMMAND), "", 1, &arena);
        account_request(event, &request->base, &arena);
        assert_true(protobuf_c_message_get_packed_size(&event->base) < PD_MAX_AUDIT_EVENT / 4 * 3);
        assert_contains(event->argv[event->n_argv - 2], "... (50000 bytes in all)");
        assert_string_equal(event->argv[event->n_argv - 1], "... (5000 arguments in all)");
    }
}

static pd_error run_large_command(struct stage *stage)
{
    Paddock__V1__StartProcessRequest *request =
        quoted_message(pd_method_start_process.request,
                       "{'sandboxId': 'mine', 'command': {'argv': ['']}}", &stage->arena);
    request->command->argv[0] = pd_bytes_of(pd_arena_format(&stage->arena, "%60000s", ""));
    pd_stream *call = stage_call(stage, &pd_method_start_process, KEY, 0);
    pd_stream_send(call, &request->base);
    pd_stream_end(call);
    stage_until(stage, stage->relayed || pd_stream_status(call));
    pd_stream_close(pd_take(stage->relayed), NULL);
    return stage_outcome(stage, call);
}

static void a_call_that_cannot_be_audited_is_not_made_unless_it_stops_something(void **state)
{
    struct stage *stage = *state;
    int made = 0;
    pd_error status;
    while ((status = run_large_command(stage)).code == PD_OK)
        assert_true(++made < 10);
    assert_true(made > 0);
    assert_string_equal(status.reason, PD_REASON_AUDIT_BACKLOG);

    pd_stream *call = stage_ask(stage, &pd_method_delete_sandbox, KEY, "mine");
    pd_stream_cancel(stage_accept(stage));
    pd_stream_cancel(call);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_and_numbers_are_told_and_secrets_are_not),
        cmocka_unit_test(input_and_traffic_name_their_target_and_their_size),
        cmocka_unit_test(the_largest_command_fits_an_event_and_says_that_it_was_cut),
        stage_test(a_call_that_cannot_be_audited_is_not_made_unless_it_stops_something),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
