/* The CLI's connection to the public API. */
#pragma once

#include "cli/fleet/fleet.h"
#include "cli/frame/command.h"
#include "cli/frame/output.h"
#include "common/rpc/client.h"

/* A zeroed client may be passed to client_done. */
typedef struct client {
    pd_loop *loop;
    pd_rpc *rpc;
    pd_rpc_channel *channel;
    const char *url;
    pd_header headers[2];
    int64_t retry_ms; /* how long a call is tried again while the service is unavailable */
} client;

/* To $PADDOCK_URL with $PADDOCK_API_KEY and $PADDOCK_CA_FILE; to the local fleet if there is no
 * such URL, or if the call has --state-dir. */
int client_open(client *api, const cli_call *call, pd_error *err);
/* To the local fleet as its operator, without retries. */
int client_open_local(client *api, const fleet *f, pd_error *err);
void client_done(client *api);
#define cli_autoclient pd_cleanup(client_done)

/* NULL if it cannot be read. */
const char *local_operator_key(const fleet *f, pd_error *err);

/* A unary call. If the request has an empty idempotency key, this gives it one, so that its retries
 * do the work once. `response` is as for pd_rpc_call, and may be NULL. */
int client_call(client *api, const pd_method *method, ProtobufCMessage *request, pd_arena *arena,
                void *response, pd_error *err);

/* For calls on the loop: gives a request its idempotency key, and checks it. */
int client_prepare(ProtobufCMessage *request, pd_arena *arena, pd_error *err);

/* Zeroed before a call's first try. */
typedef struct backoff {
    int64_t deadline_ms;
    int64_t pause_ms;
} backoff;

/* Whether to try again after `err`, and if so after `state->pause_ms`. */
bool client_should_retry(const client *api, backoff *state, const pd_error *err, int64_t now_ms);

/* Calls a List method for every page, and sets `items` to an array of the messages in the first
 * field of the responses. */
int client_list(client *api, const pd_method *method, ProtobufCMessage *request, pd_arena *arena,
                void *items, size_t *count, pd_error *err);

/* Starts a call of any kind on the client's loop. */
pd_stream *client_stream(client *api, const pd_method *method);

/* A message as --json shows it. */
json_t *message_json(const ProtobufCMessage *message);
/* Prints {"<name>": [...]} of an array of messages. */
void print_messages_json(const char *name, const void *items, size_t count);
