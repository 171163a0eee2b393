#include "cli/client/client.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/fleet/secrets.h"
#include "cli/frame/input.h"
#include "cli/frame/interrupt.h"
#include "cli/frame/notice.h"
#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/base/request_id.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "paddock/v1/options.pb-c.h"
#include "paddock/v1/sandboxes.methods.h"

enum {
    RETRY_MS = 10000,
    FIRST_PAUSE_MS = 50,
    LONGEST_PAUSE_MS = 1000,
    /* A change may have to boot a template, or move gigabytes to the store. */
    CHANGE_TIMEOUT_MS = 3600000,
    /* After a signal, so that what a call is about to make can still be removed. */
    INTERRUPT_GRACE_MS = 5000,
};

const char *local_operator_key(const fleet *f, pd_error *err)
{
    const char *key = secrets_read(f, SECRET_OPERATOR_KEY, err);
    if (!key && err->code == PD_PERMISSION_DENIED)
        pd_error_set(err, PD_PERMISSION_DENIED, "",
                     "only root may read the key of the fleet in %s; use sudo, or run "
                     "'eval \"$(sudo paddock env)\"' once",
                     f->dir);
    return key;
}

static int connect_to(client *api, const char *url, const char *key, const char *ca_file,
                      pd_arena *arena, pd_error *err)
{
    /* A key that was pasted or read from a file often brings white space with it. */
    key += strspn(key, " \t\r\n");
    int length = 0;
    while (isgraph((unsigned char)key[length]))
        length++;
    if (key[length + (int)strspn(key + length, " \t\r\n")])
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the API key has characters that no key has; check PADDOCK_API_KEY");
    api->url = url;
    api->headers[0] =
        (pd_header){"authorization", pd_arena_format(arena, "Bearer %.*s", length, key)};
    api->loop = pd_loop_new();
    api->rpc = pd_rpc_new(api->loop);
    api->channel = pd_rpc_connect_url(api->rpc, url, ca_file, err);
    return api->channel ? 0 : -1;
}

static int connect_with(client *api, const char *url, const char *key, pd_arena *arena,
                        pd_error *err)
{
    return connect_to(api, url, key, read_variable("PADDOCK_CA_FILE"), arena, err);
}

int client_open_url(client *api, const char *url, const char *secret, const char *ca_file,
                    pd_arena *arena, pd_error *err)
{
    api->retry_ms = RETRY_MS;
    return connect_to(api, url, secret, ca_file, arena, err);
}

int client_open_local(client *api, const fleet *f, pd_error *err)
{
    const char *key = local_operator_key(f, err);
    return key ? connect_with(api, fleet_url(f), key, f->arena, err) : -1;
}

int client_open_scheduler(client *api, const char *address, const pd_tls_files *tls, pd_error *err)
{
    *api = (client){.loop = pd_loop_new(), .url = address, .retry_ms = RETRY_MS};
    api->rpc = pd_rpc_new(api->loop);
    api->channel = pd_rpc_connect(api->rpc, address, tls, "scheduler." PD_IDENTITY_DOMAIN, err);
    return api->channel ? 0 : -1;
}

/* All of a command's calls carry one id, which cli_print_error shows. */
static void name_request(void)
{
    if (*pd_request_id_current()->text)
        return;
    pd_request_id id = pd_request_id_new();
    pd_request_id_swap(&id);
}

int client_open(client *api, const cli_call *call, pd_error *err)
{
    const char *url = call->state_dir ? NULL : read_variable("PADDOCK_URL");
    const char *key = call->state_dir ? NULL : read_variable("PADDOCK_API_KEY");
    api->retry_ms = RETRY_MS;
    /* The local fleet's key is never sent to another address. */
    if (url && !key)
        return pd_fail(err, PD_UNAUTHENTICATED, "PADDOCK_URL is set, so set PADDOCK_API_KEY too");
    if (url) {
        name_request();
        return connect_with(api, url, key, call->arena, err);
    }

    fleet f;
    if (fleet_open(&f, call->state_dir, call->arena, err) < 0)
        return -1;
    if (fleet_require_api(&f, err) < 0)
        return call->state_dir ? -1 : pd_wrap(err, "PADDOCK_URL is not set");
    member gateway = member_of(&f, &gateway_kind, 0);
    if (!member_was_started(&gateway))
        return pd_fail(err, PD_UNAVAILABLE,
                       "the fleet in %s is down; start it with 'sudo paddock up'", f.dir);
    name_request();
    return key ? connect_with(api, fleet_url(&f), key, call->arena, err)
               : client_open_local(api, &f, err);
}

bool client_names_fleet(const cli_call *call)
{
    return call->state_dir || read_variable("PADDOCK_URL");
}

bool client_is_local(const client *api, const cli_call *call, fleet *f)
{
    return fleet_open(f, call->state_dir, call->arena, NULL) == 0 && f->exists &&
           pd_text_equal(fleet_url(f), api->url);
}

void client_done(client *api)
{
    if (api->channel)
        pd_rpc_channel_free(api->channel);
    if (api->rpc)
        pd_rpc_free(api->rpc);
    if (api->loop)
        pd_loop_free(api->loop);
}

/* NULL if the message has no such field. */
static char **string_field(ProtobufCMessage *message, const char *name)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
    return field ? (char **)((char *)message + field->offset) : NULL;
}

int client_prepare(ProtobufCMessage *request, pd_arena *arena, pd_error *err)
{
    char **key = string_field(request, "idempotency_key");
    if (key && pd_text_empty(*key))
        pd_random_id(*key = pd_arena_alloc(arena, PD_ID_SIZE));
    /* Text from the command line may be anything, and this error names the field. */
    pd_autobuffer pd_buffer bytes = {0};
    pd_message_encode(request, &bytes);
    return pd_message_check(request->descriptor, bytes.data, bytes.length, err);
}

/* With a reason, it is the service's considered answer and not a broken connection. */
static bool is_outage(const pd_error *err)
{
    return err->code == PD_UNAVAILABLE && !*err->reason;
}

bool client_should_retry(const client *api, backoff *state, const pd_error *err, int64_t now_ms)
{
    if (state->pause_ms == 0)
        state->deadline_ms = now_ms + api->retry_ms;
    state->pause_ms = PD_MIN(PD_MAX(2 * state->pause_ms, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
    return is_outage(err) && now_ms < state->deadline_ms;
}

static bool is_still_wanted(void *user)
{
    int64_t *give_up_ms = user;
    if (cli_interrupt() && !*give_up_ms)
        *give_up_ms = pd_monotonic_ms() + INTERRUPT_GRACE_MS;
    return !*give_up_ms || pd_monotonic_ms() < *give_up_ms;
}

int client_call(client *api, const pd_method *method, ProtobufCMessage *request, pd_arena *arena,
                void *response, pd_error *err)
{
    if (client_prepare(request, arena, err) < 0)
        return -1;
    bool is_change = method->audited && method->backend == PADDOCK__V1__BACKEND__BACKEND_SCHEDULER;
    pd_rpc_options options = {.headers = api->headers,
                              .timeout_ms = is_change ? CHANGE_TIMEOUT_MS : 0,
                              .still_wanted =
                                  method == &pd_method_create_sandbox ? is_still_wanted : NULL,
                              .user = &(int64_t){0}};
    void *unwanted = NULL;
    backoff state = {0};
    while (pd_rpc_call(api->channel, method, &options, request, arena,
                       response ? response : &unwanted, err) < 0) {
        if (!client_should_retry(api, &state, err, pd_monotonic_ms()) || cli_interrupt())
            return is_outage(err) ? pd_wrap(err, "the API at %s is unavailable", api->url) : -1;
        pd_sleep_ms(state.pause_ms);
    }
    return 0;
}

int client_list(client *api, const pd_method *method, ProtobufCMessage *request, pd_arena *arena,
                void *items, size_t *count, pd_error *err)
{
    const ProtobufCFieldDescriptor *field = &method->response->fields[0];
    char **token = string_field(request, "page_token");
    pd_autobuffer pd_buffer pointers = {0};
    do {
        ProtobufCMessage *page = NULL;
        if (client_call(api, method, request, arena, &page, err) < 0)
            return -1;
        size_t on_page = *(size_t *)((char *)page + field->quantifier_offset);
        if (on_page)
            pd_buffer_append(&pointers, *(void **)((char *)page + field->offset),
                             on_page * sizeof(void *));
        *token = *string_field(page, "next_page_token");
    } while (**token);
    *count = pointers.length / sizeof(void *);
    void *all = pd_arena_copy(arena, pd_buffer_text(&pointers), pointers.length);
    memcpy(items, &all, sizeof all);
    return 0;
}

pd_stream *client_stream(client *api, const pd_method *method)
{
    return pd_rpc_open(api->channel, method, &(pd_rpc_options){.headers = api->headers});
}

static void end_turn(void *user)
{
    (void)user;
}

pd_stream *client_begin(client *api, const pd_method *method, const ProtobufCMessage *request)
{
    pd_stream *stream = client_stream(api, method);
    pd_stream_watch(stream, end_turn, NULL);
    pd_stream_send(stream, request);
    if (!method->client_streams)
        pd_stream_end(stream);
    return stream;
}

int client_receive(pd_stream *stream, const pd_method *method, pd_arena *arena, void *message,
                   pd_error *err)
{
    while (cli_check_interrupt(err) == 0) {
        pd_stream_event event = pd_stream_receive(stream, method->response, arena, message);
        if (event == PD_STREAM_MESSAGE)
            return 0;
        if (event == PD_STREAM_CLOSED)
            return pd_stream_status(stream)->code ? pd_fail_with(err, pd_stream_status(stream)) : 0;
        pd_loop_turn(pd_stream_loop(stream));
    }
    return -1;
}

int client_command(cli_call *call, const char *doing, const pd_method *method,
                   ProtobufCMessage *request, void *response, pd_error *err)
{
    cli_autoclient client api = {0};
    pd_auto(cli_notice) cli_notice *notice = doing ? cli_notice_if_slow(doing) : NULL;
    ProtobufCMessage *answer = NULL;
    if (client_open(&api, call, err) < 0 ||
        client_call(&api, method, request, call->arena, &answer, err) < 0)
        return -1;
    if (call->json)
        cli_print_json(stdout, message_json(answer));
    if (response)
        *(void **)response = answer;
    return 0;
}

int client_delete_each(cli_call *call, client_deleter *delete_one, pd_error *err)
{

    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0)
        return -1;
    json_t *deleted = json_array();
    for (char **id = call->operands; *id; id++) {
        if (delete_one(call, &api, *id, err) == 0) {
            json_array_append_new(deleted, cli_json_text(*id));
        } else {
            cli_print_error(err, call->json);
            call->exit_code = CLI_EXIT_FAILURE;
        }
    }
    pd_auto(json_t) json_t *result = json_pack("{s:o}", "deleted", deleted);
    if (call->json)
        cli_print_json(stdout, pd_take(result));
    return 0;
}

json_t *message_json(const ProtobufCMessage *message)
{
    return pd_json_from_message(message, PD_JSON_DEFAULTS);
}

void print_messages_json(const char *name, const void *items, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, message_json(((ProtobufCMessage *const *)items)[i]));
    cli_print_json(stdout, json_pack("{s:o}", name, array));
}
