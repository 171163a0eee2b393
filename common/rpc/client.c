#include "common/rpc/client.h"

#include <grpc/support/time.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/message/message.h"
#include "common/rpc/core.h"

struct pd_rpc_channel {
    pd_rpc *rpc;
    grpc_channel *grpc;
    char *peer; /* for errors */
};

/* Only for replicas: with one server, gRPC's default is quicker to find it again after a restart.
 */
static void take_turns(grpc_channel_args *arguments, pd_arena *arena)
{
    grpc_arg *all = pd_arena_array(arena, arguments->num_args + 1, sizeof *all);
    arguments->args = memcpy(all, arguments->args, arguments->num_args * sizeof *all);
    all[arguments->num_args++] =
        (grpc_arg){GRPC_ARG_STRING, GRPC_ARG_LB_POLICY_NAME, {.string = "round_robin"}};
}

/* Takes `credentials`, where NULL means that making them failed. */
static pd_rpc_channel *channel_new(pd_rpc *rpc, const char *address, const char *peer_name,
                                   grpc_channel_credentials *credentials, pd_error *err)
{
    if (!credentials)
        return NULL;
    pd_autoarena pd_arena arena = {0};
    bool replicated;
    const char *target = pd_rpc_target(address, &replicated, &arena, err);
    if (!target) {
        grpc_channel_credentials_release(credentials);
        return NULL;
    }
    grpc_channel_args arguments = pd_rpc_arguments(peer_name, &arena);
    if (peer_name && replicated)
        take_turns(&arguments, &arena);
    pd_rpc_channel *channel = pd_new(pd_rpc_channel);
    channel->rpc = rpc;
    channel->grpc = grpc_channel_create(target, credentials, &arguments);
    channel->peer = peer_name ? pd_format("%s at %s", peer_name, address) : pd_strdup(address);
    grpc_channel_credentials_release(credentials);
    return channel;
}

pd_rpc_channel *pd_rpc_connect(pd_rpc *rpc, const char *address, const pd_tls_files *tls,
                               const char *peer_name, pd_error *err)
{
    return channel_new(rpc, address, peer_name, pd_rpc_client_credentials(tls, err), err);
}

pd_rpc_channel *pd_rpc_connect_url(pd_rpc *rpc, const char *url, const char *ca_file, pd_error *err)
{
    bool secure = strncasecmp(url, "https://", 8) == 0;
    bool plain = strncasecmp(url, "http://", 7) == 0;
    const char *host = secure || plain ? strchr(url, '/') + 2 : "";
    size_t length = strcspn(host, "/?#@ ");
    if (length == 0 || host[length + strspn(host + length, "/")] != '\0') {
        pd_error_set(err, PD_INVALID_ARGUMENT, "",
                     "'%s' is not a URL of the form http://HOST:PORT or https://HOST:PORT", url);
        return NULL;
    }
    const char *colon = memrchr(host, ':', length);
    bool has_port = colon && host[length - 1] != ']';
    const char *default_port = secure ? ":443" : ":80";
    pd_autofree char *address =
        pd_format("%.*s%s", (int)length, host, has_port ? "" : default_port);
    return channel_new(rpc, address, NULL,
                       secure ? pd_rpc_client_credentials(&(pd_tls_files){.ca_file = ca_file}, err)
                              : grpc_insecure_credentials_create(),
                       err);
}

void pd_rpc_channel_free(pd_rpc_channel *channel)
{
    if (!channel)
        return;
    grpc_channel_destroy(channel->grpc);
    free(channel->peer);
    free(channel);
}

static grpc_call *call_new(pd_rpc_channel *channel, const pd_method *method,
                           grpc_completion_queue *queue, int64_t timeout_ms)
{
    gpr_timespec deadline = gpr_inf_future(GPR_CLOCK_MONOTONIC);
    if (timeout_ms != 0)
        deadline = gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                gpr_time_from_millis(timeout_ms, GPR_TIMESPAN));
    return grpc_channel_create_call(channel->grpc, NULL, GRPC_PROPAGATE_DEFAULTS, queue,
                                    grpc_slice_from_static_string(method->path), NULL, deadline,
                                    NULL);
}

static uint32_t header_flags(const pd_rpc_options *options)
{
    return options->wait_for_ready ? GRPC_INITIAL_METADATA_WAIT_FOR_READY : 0;
}

static const pd_rpc_options default_options;

static void await_end(grpc_completion_queue *queue, grpc_call *call, const pd_rpc_options *options)
{
    for (;;) {
        gpr_timespec soon =
            gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_seconds(1, GPR_TIMESPAN));
        if (grpc_completion_queue_pluck(queue, call, soon, NULL).type != GRPC_QUEUE_TIMEOUT)
            return;
        if (options->still_wanted && !options->still_wanted(options->user))
            grpc_call_cancel_with_status(call, GRPC_STATUS_CANCELLED, "the call was given up",
                                         NULL);
    }
}

/* Sends `message` and replaces it with the response. */
static pd_error exchange(pd_rpc_channel *channel, const pd_method *method,
                         const pd_rpc_options *options, pd_buffer *message)
{
    grpc_completion_queue *queue = grpc_completion_queue_create_for_pluck(NULL);
    grpc_call *call =
        call_new(channel, method, queue,
                 options->timeout_ms ? options->timeout_ms : PD_RPC_DEFAULT_TIMEOUT_MS);
    pd_cleanup(pd_rpc_metadata_done) pd_rpc_metadata headers =
        pd_rpc_request_metadata(options->headers);
    pd_cleanup(pd_rpc_outcome_done) pd_rpc_outcome outcome = {0};
    grpc_byte_buffer *outgoing = pd_rpc_pack(message);
    grpc_byte_buffer *incoming = NULL;
    grpc_op operations[6] = {
        {.op = GRPC_OP_SEND_INITIAL_METADATA,
         .flags = header_flags(options),
         .data.send_initial_metadata = {headers.count, headers.items}},
        {.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {outgoing}},
        {.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT},
        {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&incoming}},
    };
    pd_rpc_outcome_request(&outcome, &operations[4]);
    pd_assert(grpc_call_start_batch(call, operations, PD_COUNT(operations), call, NULL) ==
              GRPC_CALL_OK);
    await_end(queue, call, options);

    pd_error status = pd_rpc_outcome_status(&outcome, channel->peer);
    if (incoming)
        pd_rpc_unpack(&incoming, message);
    else if (status.code == PD_OK)
        pd_error_set(&status, PD_INTERNAL, "", "%s sent no response", channel->peer);
    grpc_byte_buffer_destroy(outgoing);
    grpc_call_unref(call);
    grpc_completion_queue_destroy(queue);
    return status;
}

int pd_rpc_call(pd_rpc_channel *channel, const pd_method *method, const pd_rpc_options *options,
                const ProtobufCMessage *request, pd_arena *arena, void *response, pd_error *err)
{
    pd_autobuffer pd_buffer message = {0};
    pd_message_encode(request, &message);
    pd_error status = exchange(channel, method, options ? options : &default_options, &message);
    if (status.code != PD_OK)
        return pd_fail_with(err, &status);
    if (pd_message_decode(method->response, message.data, message.length, arena, response,
                          &status) < 0)
        return pd_fail(err, PD_INTERNAL, "%s sent a bad response: %s", channel->peer,
                       status.message);
    return 0;
}

pd_stream *pd_rpc_open(pd_rpc_channel *channel, const pd_method *method,
                       const pd_rpc_options *options)
{
    if (!options)
        options = &default_options;
    grpc_call *call = call_new(channel, method, channel->rpc->queue, options->timeout_ms);
    return pd_rpc_bridge_client(channel->rpc, call, options->headers, header_flags(options),
                                channel->peer);
}
