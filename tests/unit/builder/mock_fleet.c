#include "tests/unit/builder/mock_fleet.h"

#include <stdlib.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "paddock/internal/v1/workshop.methods.h"
#include "paddock/v1/files.methods.h"
#include "paddock/v1/processes.methods.h"
#include "tests/unit/builder/fixture.h"
#include "tests/unit/quotes.h"

struct mock_fleet mock;

static const char *answer_create(pd_arena *arena, pd_error *err)
{
    if (mock.is_full) {
        pd_error_set(err, PD_RESOURCE_EXHAUSTED, PD_REASON_NO_CAPACITY, "every host is full");
        return NULL;
    }
    return pd_arena_format(arena,
                           "{'sandbox': {'id': 'box%d'}, "
                           "'route': {'hostId': 'one', 'hostAddress': '%s', 'grant': 'g'}}",
                           ++mock.sandboxes_made, around->address);
}

static const char *answer_describe(const ProtobufCMessage *request, pd_arena *arena)
{
    return pd_arena_format(arena,
                           "{'stockTemplates': ['base'], 'runtimes': ['fast'], 'isSnapshot': %s, "
                           "'stockRecords': [{'digest': 'd', 'user': 'root', 'workdir': '/'}]}",
                           pd_text_equal(pd_message_string(request, "name"), "saved") ? "true"
                                                                                      : "false");
}

static const char *answer(const pd_rpc_context *context, const ProtobufCMessage *request,
                          pd_error *err)
{
    const pd_method *method = context->method;
    if (method == &pd_method_create_build_sandbox)
        return answer_create(context->arena, err);
    if (method == &pd_method_describe_workshop)
        return answer_describe(request, context->arena);
    if (method == &pd_method_create_build_snapshot)
        return pd_arena_format(
            context->arena,
            "{'snapshot': {'id': 'snap%d', 'runtime': 'fast', 'shape': {'diskMib': 10240}}}",
            ++mock.snapshots_made);
    if (method == &pd_method_list_build_snapshots && mock.lists_old_snapshots &&
        !*pd_message_string(request, "after_id"))
        return "{'snapshots': [{'id': '" OLD_HELD "'}, {'id': '" OLD_STRAY "'}]}";
    if (method == &pd_method_release_build_snapshots) {
        const Paddock__Internal__V1__ReleaseBuildSnapshotsRequest *release = (const void *)request;
        for (size_t i = 0; i < release->n_snapshot_ids; i++)
            pd_assert(strcmp(release->snapshot_ids[i], OLD_HELD) != 0);
        mock.snapshots_released += (int)release->n_snapshot_ids;
    }
    mock.sweeps += method == &pd_method_list_build_snapshots;
    mock.sandboxes_deleted += method == &pd_method_delete_build_sandbox;
    return "{}";
}

static int serve_unary(const void *handlers, pd_rpc_context *context,
                       const ProtobufCMessage *request, ProtobufCMessage *response, pd_error *err)
{
    (void)handlers;
    const char *json = answer(context, request, err);
    if (!json)
        return -1;
    memcpy(response, quoted_message(response->descriptor, json, context->arena),
           response->descriptor->sizeof_message);
    return 0;
}

static void send_json(pd_stream *stream, const char *json)
{
    pd_autoarena pd_arena arena = {0};
    pd_stream_send(stream, quoted_message(pd_method_start_process.response, json, &arena));
}

static void print(pd_stream *stream, const void *data, size_t length)
{
    Paddock__V1__ProcessEvent event = PADDOCK__V1__PROCESS_EVENT__INIT;
    event.kind_case = PADDOCK__V1__PROCESS_EVENT__KIND_STDOUT_DATA;
    event.stdout_data = (ProtobufCBinaryData){length, (uint8_t *)data};
    Paddock__V1__StartProcessResponse response = PADDOCK__V1__START_PROCESS_RESPONSE__INIT;
    response.event = &event;
    pd_stream_send(stream, &response.base);
}

/* A message for each byte, as a pipe may split them anywhere. */
static void say(pd_stream *stream, const char *text)
{
    for (; *text; text++) {
        uint8_t byte = (uint8_t)*text;
        if (byte == '%') {
            byte = (uint8_t)strtol((char[]){text[1], text[2], 0}, NULL, 16);
            text += 2;
        }
        print(stream, &byte, 1);
    }
}

static void flood(pd_stream *stream, long count)
{
    pd_autobuffer pd_buffer lines = {0};
    for (long i = 0; i < count; i++)
        pd_buffer_printf(&lines, "%ld\n", i);
    print(stream, lines.data, lines.length);
}

static void run(pd_stream *stream, char *argument)
{
    const char *word = strsep(&argument, " ");
    mock.commands++;
    send_json(stream, "{'event': {'started': {'pid': 7}}}");
    if (pd_text_equal(word, "drop")) {
        pd_stream_close(stream, &(pd_error){PD_UNAVAILABLE, "", "the host is gone"});
        return;
    }
    if (pd_text_equal(word, "hang") && !mock.hanging_ends) {
        say(stream, "hanging\n");
        return;
    }
    if (argument && pd_text_equal(word, "flood"))
        flood(stream, strtol(argument, NULL, 10));
    else if (argument)
        say(stream, argument);
    bool fails =
        pd_text_equal(word, "fail") || (pd_text_equal(word, "third") && ++mock.third_tries < 3);
    send_json(stream, fails ? "{'event': {'exited': {'code': 3}}}" : "{'event': {'exited': {}}}");
    pd_stream_close(stream, NULL);
}

static void wake(void *stream)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__StartProcessRequest *request;
    if (pd_stream_status(stream)) {
        pd_stream_close(stream, NULL);
    } else if (pd_stream_receive(stream, pd_method_start_process.request, &arena, &request) ==
               PD_STREAM_MESSAGE) {
        ProtobufCBinaryData last = request->command->argv[request->command->n_argv - 1];
        run(stream, pd_arena_copy(&arena, last.data, last.len));
    }
}

static void start_process(pd_rpc_context *context, pd_stream *stream)
{
    (void)context;
    pd_stream_watch(stream, wake, stream);
}

void mock_fleet_serve(void)
{
    mock = (struct mock_fleet){0};
    for (size_t i = 0; i < pd_workshop_service.count; i++)
        pd_rpc_server_add_unary(around->server, pd_workshop_service.methods[i], serve_unary, NULL,
                                NULL);
    pd_rpc_server_add_unary(around->server, &pd_method_signal_process, serve_unary, NULL, NULL);
    pd_rpc_server_add_unary(around->server, &pd_method_make_directory, serve_unary, NULL, NULL);
    pd_rpc_server_add_stream(around->server, &pd_method_start_process, start_process, NULL);
}
