/* The CLI's connection to the public API. */
#pragma once

#include "cli/fleet/fleet.h"
#include "cli/frame/command.h"
#include "cli/frame/output.h"
#include "common/message/time.h"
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
/* With an API key or an access token, whatever the environment says. `ca_file` may be NULL. */
int client_open_url(client *api, const char *url, const char *secret, const char *ca_file,
                    pd_arena *arena, pd_error *err);
/* To the local fleet as its operator, without retries. */
int client_open_local(client *api, const fleet *f, pd_error *err);
/* To a scheduler, as a host or one that is about to be. */
int client_open_scheduler(client *api, const char *address, const pd_tls_files *tls, pd_error *err);
void client_done(client *api);
#define cli_autoclient pd_cleanup(client_done)

/* Whether the call or the environment names a fleet, so that its absence is an error. */
bool client_names_fleet(const cli_call *call);

/* Whether the client talks to the local fleet, which it then opens as `f`. */
bool client_is_local(const client *api, const cli_call *call, fleet *f);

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

PD_DEFINE_CLEANUP(pd_stream, pd_stream_cancel)

/* The same for code that turns the loop itself. It sends the first request, or the only one. */
pd_stream *client_begin(client *api, const pd_method *method, const ProtobufCMessage *request);

/* Waits for such a call's next message. At the end of one that succeeded, `*message` stays. */
int client_receive(pd_stream *stream, const pd_method *method, pd_arena *arena, void *message,
                   pd_error *err);

/* For a command that is one call: connects, calls, and prints the response if --json asks for it.
 * `doing` is said on a terminal if it takes long. It and `response` may be NULL. */
int client_command(cli_call *call, const char *doing, const pd_method *method,
                   ProtobufCMessage *request, void *response, pd_error *err);

/* For a command that deletes what its operands name. It reports each failure, and goes on. */
typedef int client_deleter(const cli_call *call, client *api, const char *name, pd_error *err);
int client_delete_each(cli_call *call, client_deleter *delete_one, pd_error *err);

/* A message as --json shows it. */
json_t *message_json(const ProtobufCMessage *message);
/* Prints {"<name>": [...]} of an array of messages. */
void print_messages_json(const char *name, const void *items, size_t count);
