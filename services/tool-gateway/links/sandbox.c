#include "services/tool-gateway/links/sandbox.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/message/optional.h"
#include "common/message/time.h"
#include "common/service/peers.h"
#include "common/stream/blocking.h"
#include "paddock/internal/v1/toolshed.methods.h"
#include "paddock/v1/processes.methods.h"
#include "services/tool-gateway/links/link.h"
#include "services/tool-gateway/registry/references.h"

#define LABEL "paddock.tool-server"

void keep_last_words(pd_buffer *tail, ProtobufCBinaryData output)
{
    pd_buffer_append(tail, output.data, output.len);
    pd_buffer_consume(tail, tail->length - PD_MIN(tail->length, (size_t)LAST_WORDS));
}

void tell_last_words(struct errand *errand, const pd_buffer *tail)
{
    if (tail->length == 0)
        return;
    char *text = errand->last_words = pd_arena_copy(errand->tables.arena, tail->data, tail->length);
    for (size_t i = 0; i < tail->length; i++)
        if ((unsigned char)text[i] < ' ')
            text[i] = ' ';
    pd_utf8_repair(text);
}

pd_rpc_channel *sandbox_connect(const struct gateway *gateway, const struct way *way, pd_error *err)
{
    return pd_service_connect_worker(gateway->service, way->route->host_id,
                                     way->route->host_address, err);
}

pd_stream *sandbox_start(pd_rpc_channel *host, const struct way *way,
                         const Paddock__V1__StartProcessRequest *request)
{
    const pd_header headers[] = {{PD_HEADER_GRANT, way->route->grant}, {0}};
    pd_stream *stream =
        pd_rpc_open(host, &pd_method_start_process, &(pd_rpc_options){.headers = headers});
    pd_stream_send(stream, &request->base);
    pd_stream_end(stream);
    return stream;
}

Paddock__V1__StartProcessRequest *
sandbox_command(const struct errand *errand, const struct way *way, char *const *argv, size_t count)
{
    pd_arena *arena = errand->tables.arena;
    Paddock__V1__StartProcessRequest *request =
        pd_message_new(arena, &paddock__v1__start_process_request__descriptor);
    Paddock__V1__Command *command = request->command =
        pd_message_new(arena, &paddock__v1__command__descriptor);
    request->sandbox_id = (char *)way->berth.sandbox_id;
    command->argv = pd_arena_array(arena, count, sizeof *command->argv);
    for (size_t i = 0; i < count; i++)
        command->argv[command->n_argv++] = pd_bytes_of(references_as_placeholders(argv[i], arena));
    pd_string_map env = PD_STRING_MAP(errand->server.settings->process, env);
    for (size_t i = 0; i < env.count; i++)
        pd_message_put(&command->base, "env", env.pairs[i]->key,
                       references_as_placeholders(env.pairs[i]->value, arena), arena);
    return request;
}

static Paddock__V1__CreateSandboxRequest *describe_sandbox(const struct errand *errand,
                                                           const char *ticket)
{
    pd_arena *arena = errand->tables.arena;
    const Paddock__V1__ToolProcess *process = errand->server.settings->process;
    Paddock__V1__CreateSandboxRequest *sandbox =
        pd_message_new(arena, &paddock__v1__create_sandbox_request__descriptor);
    sandbox->template_ = process->template_;
    if (*process->image) {
        sandbox->image = pd_message_new(arena, &paddock__v1__image_source__descriptor);
        sandbox->image->reference = process->image;
        sandbox->image->pull_policy = PADDOCK__V1__PULL_POLICY__PULL_POLICY_IF_MISSING;
    }
    if (process->shape) {
        sandbox->vcpus = pd_uint32_unless_zero(arena, process->shape->vcpus);
        sandbox->memory_mib = pd_uint32_unless_zero(arena, process->shape->memory_mib);
        sandbox->disk_mib = pd_uint32_unless_zero(arena, process->shape->disk_mib);
    }
    sandbox->policy = process->policy;
    sandbox->volume_mounts = process->volume_mounts;
    sandbox->n_volume_mounts = process->n_volume_mounts;
    sandbox->timeout = pd_duration_new(arena, START_TIMEOUT_MS);
    sandbox->lifecycle = pd_message_new(arena, &paddock__v1__lifecycle__descriptor);
    sandbox->lifecycle->on_timeout = PADDOCK__V1__TIMEOUT_ACTION__TIMEOUT_ACTION_DELETE;
    sandbox->lifecycle->ephemeral = true;
    sandbox->idempotency_key = (char *)ticket;
    pd_message_put(&sandbox->base, "labels", LABEL, errand->server.settings->name, arena);
    return sandbox;
}

static int create(struct errand *errand, struct way *way, pd_error *err)
{
    Paddock__Internal__V1__CreateToolSandboxRequest request =
        PADDOCK__INTERNAL__V1__CREATE_TOOL_SANDBOX_REQUEST__INIT;
    request.tenant_id = (char *)errand->tables.tenant_id;
    request.server = errand->server.settings->name;
    request.sandbox = describe_sandbox(errand, way->berth.ticket);
    Paddock__Internal__V1__CreateToolSandboxResponse *response;
    if (gateway_ask(errand->gateway, errand->gateway->scheduler, &pd_method_create_tool_sandbox,
                    START_TIMEOUT_MS, &request, errand->tables.arena, &response, err) < 0)
        return pd_wrap(err, "its sandbox cannot start");
    way->berth.sandbox_id = response->sandbox_id;
    return 0;
}

static int renew_for(struct errand *errand, struct way *way, int64_t timeout_ms, bool *is_gone,
                     pd_error *err)
{
    Paddock__Internal__V1__RenewToolSandboxRequest request =
        PADDOCK__INTERNAL__V1__RENEW_TOOL_SANDBOX_REQUEST__INIT;
    request.tenant_id = (char *)errand->tables.tenant_id;
    request.server = errand->server.settings->name;
    request.sandbox_id = (char *)way->berth.sandbox_id;
    request.timeout = pd_duration_new(errand->tables.arena, timeout_ms);
    Paddock__Internal__V1__RenewToolSandboxResponse *response;
    int result =
        gateway_ask(errand->gateway, errand->gateway->scheduler, &pd_method_renew_tool_sandbox, 0,
                    &request, errand->tables.arena, &response, err);
    *is_gone = result < 0 && (pd_error_is(err, PD_REASON_SANDBOX_NOT_FOUND) ||
                              pd_error_is(err, PD_REASON_SANDBOX_NOT_RUNNING));
    way->route = result < 0 ? NULL : response->route;
    return result;
}

int sandbox_renew(struct errand *errand, struct way *way, bool *is_gone, pd_error *err)
{
    const Paddock__V1__ToolServer *settings = errand->server.settings;
    int64_t timeout_ms =
        pd_duration_ms(settings->process->idle_timeout) + pd_duration_ms(settings->call_timeout);
    if (renew_for(errand, way, timeout_ms, is_gone, err) < 0)
        return -1;
    return berths_save(&errand->tables, &way->berth, err);
}

struct starting {
    pd_rpc_channel *host;
    const struct way *way;
    Paddock__V1__StartProcessRequest *request;
};

static pd_stream *start_setup(void *user)
{
    const struct starting *starting = user;
    return sandbox_start(starting->host, starting->way, starting->request);
}

/* Returns the exit code, or -1. */
static int follow(struct errand *errand, pd_blocking *call, pd_buffer *tail, pd_error *err)
{
    for (;;) {
        pd_autoarena pd_arena arena = {0};
        Paddock__V1__StartProcessResponse *response;
        int received = pd_blocking_receive(call, &paddock__v1__start_process_response__descriptor,
                                           &arena, &response, err);
        if (errand_check_time(errand, err) < 0)
            return -1;
        if (received <= 0 || !response->event)
            return fail_server(err, "its setup did not run to its end%s%s",
                               received < 0 && *err->reason ? ": " : "",
                               received < 0 && *err->reason ? err->message : "");
        const Paddock__V1__ProcessEvent *event = response->event;
        if (event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_EXITED)
            return event->exited->code & 0xff;
        if (event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_STDOUT_DATA ||
            event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_STDERR_DATA)
            keep_last_words(tail, event->stdout_data);
    }
}

static int run_setup(struct errand *errand, const struct way *way, size_t index, pd_error *err)
{
    struct gateway *gateway = errand->gateway;
    pd_auto(pd_rpc_channel) pd_rpc_channel *host = sandbox_connect(gateway, way, err);
    if (!host)
        return -1;
    char *argv[] = {"sh", "-c", errand->server.settings->process->setup[index]};
    struct starting starting = {host, way, sandbox_command(errand, way, argv, PD_COUNT(argv))};
    starting.request->idempotency_key = pd_arena_format(errand->tables.arena, "setup-%zu", index);
    const pd_blocking_options options = {gateway->service->loop, START_TIMEOUT_MS,
                                         &gateway->stopping};
    pd_auto(pd_blocking) pd_blocking *call = pd_blocking_open(&options, start_setup, &starting);
    pd_autobuffer pd_buffer tail = {0};
    int code = follow(errand, call, &tail, err);
    if (code == 0)
        return 0;
    tell_last_words(errand, &tail);
    return code < 0 ? -1
                    : fail_server(err, "line %zu of its setup exited with %d", index + 1, code);
}

static int make(struct errand *errand, struct way *way, pd_error *err)
{
    bool is_gone;
    if (create(errand, way, err) < 0)
        return -1;
    for (size_t i = 0; i < errand->server.settings->process->n_setup; i++)
        if (renew_for(errand, way, START_TIMEOUT_MS, &is_gone, err) < 0 ||
            run_setup(errand, way, i, err) < 0)
            return -1;
    return 0;
}

static void delete_one(struct gateway *gateway, const struct tables *tables, const char *server,
                       const char *sandbox_id)
{
    Paddock__Internal__V1__DeleteToolSandboxRequest request =
        PADDOCK__INTERNAL__V1__DELETE_TOOL_SANDBOX_REQUEST__INIT;
    request.tenant_id = (char *)tables->tenant_id;
    request.server = (char *)server;
    request.sandbox_id = (char *)sandbox_id;
    void *response;
    pd_error err;
    if (*sandbox_id && gateway_ask(gateway, gateway->scheduler, &pd_method_delete_tool_sandbox, 0,
                                   &request, tables->arena, &response, &err) < 0)
        pd_log_warn("sandbox %s is left to time out: %s", sandbox_id, err.message);
}

/* A berth may name a sandbox that has timed out since, so a second try is the usual course. */
int sandbox_find(struct errand *errand, struct way *way, pd_error *err)
{
    for (bool may_retry = true;; may_retry = false) {
        *way = (struct way){{errand->server.version, sharer_of(errand)}};
        if (berths_claim(&errand->tables, &way->berth, err) < 0)
            return -1;
        bool is_gone = !*way->berth.sandbox_id && make(errand, way, err) < 0;
        if (is_gone)
            may_retry &= pd_error_is(err, PD_REASON_SANDBOX_NOT_FOUND);
        else if (renew_for(errand, way, START_TIMEOUT_MS, &is_gone, err) == 0)
            return berths_save(&errand->tables, &way->berth, err);
        if (!is_gone)
            return -1;
        berths_vacate(&errand->tables, &way->berth, &(pd_error){0});
        delete_one(errand->gateway, &errand->tables, errand->server.settings->name,
                   way->berth.sandbox_id);
        if (!may_retry)
            return -1;
    }
}

void sandboxes_delete(struct gateway *gateway, const struct tables *tables, const char *server,
                      const char *version)
{
    char **ids;
    pd_error err;
    if (berths_vacate_all(tables, version, &ids, &err) < 0) {
        pd_log_warn("the sandboxes of a tool server are left to time out: %s", err.message);
        return;
    }
    for (; *ids; ids++)
        delete_one(gateway, tables, server, *ids);
}
