#include "cli/bench/egress/origin.h"

#include <string.h>

#include "cli/fleet/fleet.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/pki/pki.h"

enum { VALID_SECONDS = 24 * 3600, TIMEOUT_MS = 600000, MAX_CONNECTIONS = 1000 };

typedef struct large_body {
    pd_http_exchange *exchange;
    uint64_t left;
} large_body;

/* Letters, so that a scrubber has something to look at. */
static const uint8_t *filler(void)
{
    static uint8_t bytes[PD_CHUNK_SIZE];
    if (bytes[0] == 0) {
        pd_random_bytes(bytes, sizeof bytes);
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)('a' + bytes[i] % 26);
    }
    return bytes;
}

static void send_body(void *user)
{
    large_body *body = user;
    pd_stream *stream = body->exchange->body;
    while (body->left > 0 && !pd_stream_status(stream)) {
        if (!pd_stream_writable(stream))
            return;
        pd_buffer piece = {0};
        pd_buffer_append(&piece, filler(), PD_MIN(body->left, PD_CHUNK_SIZE));
        body->left -= piece.length;
        pd_stream_send_bytes(stream, &piece);
    }
    pd_http_finish(body->exchange);
}

static void receive_body(void *user)
{
    large_body *body = user;
    pd_autobuffer pd_buffer piece = {0};
    pd_stream_event event;
    while ((event = pd_stream_receive_bytes(body->exchange->body, &piece)) == PD_STREAM_MESSAGE)
        body->left -= piece.length;
    if (event != PD_STREAM_WAIT)
        pd_http_reply(body->exchange, body->left == 0 ? 200 : 400, NULL, NULL, 0);
}

static void handle(void *user, pd_http_exchange *exchange)
{
    const origin *server = user;
    const char *given = pd_http_header_value(exchange, "authorization");
    if (!given || !pd_text_equal(pd_text_after(given, "Bearer "), server->token)) {
        pd_http_reply(exchange, 401, NULL, NULL, 0);
        return;
    }
    large_body *body = pd_arena_new(&exchange->arena, large_body);
    body->exchange = exchange;
    if (!*exchange->query || pd_parse_unsigned(exchange->query, INT64_MAX, &body->left, NULL) < 0) {
        pd_http_reply(exchange, 200, "text/plain", filler(), ORIGIN_REPLY_SIZE);
    } else if (pd_text_equal(exchange->path, ORIGIN_UPLOAD)) {
        pd_stream_watch(exchange->body, receive_body, body);
    } else {
        pd_http_respond(exchange, 200, (int64_t)body->left);
        pd_stream_watch(exchange->body, send_body, body);
    }
}

static int write_private(const char *path, const char *text, pd_error *err)
{
    return pd_file_replace(AT_FDCWD, path, text, strlen(text), 0600, false, err);
}

int origin_start(origin *server, pd_loop *loop, const char *folder, pd_arena *arena, pd_error *err)
{
    const pd_http_server_options options = {
        .address = FLEET_ADDRESS ":0",
        .cert_file = pd_arena_format(arena, "%s/origin.crt", folder),
        .key_file = pd_arena_format(arena, "%s/origin.key", folder),
        .max_connections = MAX_CONNECTIONS,
        .head_timeout_ms = TIMEOUT_MS,
        .idle_timeout_ms = TIMEOUT_MS,
        .send_timeout_ms = TIMEOUT_MS,
        .max_unsent = SIZE_MAX,
        .handler = handle,
        .user = server,
    };
    pd_validity validity = {time(NULL) - VALID_SECONDS, time(NULL) + VALID_SECONDS};
    pd_autocredential pd_credential authority = {0};
    pd_autocredential pd_credential identity = {0};
    if (pd_pki_new_authority("paddock bench", validity, &authority, err) < 0 ||
        pd_pki_issue(&authority, (const char *[]){ORIGIN_HOST, FLEET_ADDRESS, NULL}, validity,
                     &identity, err) < 0 ||
        write_private(options.cert_file, identity.certificate, err) < 0 ||
        write_private(options.key_file, identity.key, err) < 0)
        return -1;
    server->server = pd_http_server_new(loop, &options, err);
    if (!server->server)
        return -1;
    server->port = pd_http_server_port(server->server);
    server->authority = pd_arena_strdup(arena, authority.certificate);
    pd_random_id(server->token);
    return 0;
}

void origin_stop(origin *server)
{
    pd_http_server_free(pd_take(server->server));
}
