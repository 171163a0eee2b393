#include <string.h>

#include "common/base/file.h"
#include "common/base/user_text.h"
#include "common/rpc/core.h"

#define MAX_PEM_SIZE (4 * PD_MIB)
#define REREAD_SECONDS 1

static const struct {
    const char *key;
    int value;
} numbers[] = {
    {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, PD_MAX_MESSAGE},
    /* A fixed window for each stream bounds what a slow reader makes gRPC hold. */
    {GRPC_ARG_HTTP2_BDP_PROBE, 0},
    {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 512 * 1024},
    /* So that a chunk is one frame. */
    {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 2 * PD_CHUNK_SIZE},
    /* Otherwise two servers share a port without an error. */
    {GRPC_ARG_ALLOW_REUSEPORT, 0},
    {GRPC_ARG_ENABLE_HTTP_PROXY, 0},
    /* Callers retry, with idempotency keys; gRPC would buffer every stream in order to. */
    {GRPC_ARG_ENABLE_RETRIES, 0},
    {GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1},
    {GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100},
    {GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500},
    /* A silent stream whose peer has vanished ends within a minute. */
    {GRPC_ARG_KEEPALIVE_TIME_MS, 30000},
    {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 30000},
    {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
    {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5000},
    {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
};

grpc_channel_args pd_rpc_arguments(const char *peer_name, pd_arena *arena)
{
    grpc_channel_args all = {.args =
                                 pd_arena_array(arena, PD_COUNT(numbers) + 1, sizeof(grpc_arg))};
    for (size_t i = 0; i < PD_COUNT(numbers); i++)
        all.args[all.num_args++] =
            (grpc_arg){GRPC_ARG_INTEGER, (char *)numbers[i].key, {.integer = numbers[i].value}};
    if (peer_name)
        all.args[all.num_args++] = (grpc_arg){
            GRPC_ARG_STRING, GRPC_SSL_TARGET_NAME_OVERRIDE_ARG, {.string = (char *)peer_name}};
    return all;
}

struct pems {
    pd_arena arena;
    const char *ca;
    grpc_ssl_pem_key_cert_pair pair;
};

static void pems_done(struct pems *pems)
{
    pd_arena_done(&pems->arena);
}

static int read_pem(const char *path, const char *label, pd_arena *arena, const char **pem,
                    pd_error *err)
{
    if (!path)
        return 0;
    pd_autobuffer pd_buffer text = {0};
    if (pd_refuse_utf16(path, err) < 0 ||
        pd_file_read(AT_FDCWD, path, MAX_PEM_SIZE, &text, err) < 0)
        return -1;
    const char *start = strstr(pd_buffer_text(&text), "-----BEGIN ");
    if (!start || !strstr(start, label))
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s holds no %s in PEM form", path, label);
    *pem = pd_arena_strdup(arena, start);
    return 0;
}

static int read_pems(const pd_tls_files *tls, struct pems *pems, pd_error *err)
{
    if (read_pem(tls->ca_file, "CERTIFICATE", &pems->arena, &pems->ca, err) < 0 ||
        read_pem(tls->cert_file, "CERTIFICATE", &pems->arena, &pems->pair.cert_chain, err) < 0)
        return -1;
    return read_pem(tls->key_file, "PRIVATE KEY", &pems->arena, &pems->pair.private_key, err);
}

/* Each of these costs a thread, so files that never change do without. */
static grpc_tls_credentials_options *watch_files(const pd_tls_files *tls)
{
    grpc_tls_certificate_provider *files = grpc_tls_certificate_provider_file_watcher_create(
        tls->key_file, tls->cert_file, tls->ca_file, REREAD_SECONDS);
    grpc_tls_credentials_options *options = grpc_tls_credentials_options_create();
    grpc_tls_credentials_options_set_certificate_provider(options, files);
    grpc_tls_certificate_provider_release(files);
    grpc_tls_credentials_options_watch_root_certs(options);
    grpc_tls_credentials_options_watch_identity_key_cert_pairs(options);
    return options;
}

grpc_channel_credentials *pd_rpc_client_credentials(const pd_tls_files *tls, pd_error *err)
{
    pd_cleanup(pems_done) struct pems pems = {0};
    if (read_pems(tls, &pems, err) < 0)
        return NULL;
    if (tls->renews)
        return grpc_tls_credentials_create(watch_files(tls));
    return grpc_ssl_credentials_create(pems.ca, tls->cert_file ? &pems.pair : NULL, NULL, NULL);
}

grpc_server_credentials *pd_rpc_server_credentials(const pd_tls_files *tls, pd_error *err)
{
    pd_assert(tls->ca_file && tls->cert_file && tls->key_file);
    pd_cleanup(pems_done) struct pems pems = {0};
    if (read_pems(tls, &pems, err) < 0)
        return NULL;
    const grpc_ssl_client_certificate_request_type mutual =
        GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
    if (!tls->renews)
        return grpc_ssl_server_credentials_create_ex(pems.ca, &pems.pair, 1, mutual, NULL);
    grpc_tls_credentials_options *options = watch_files(tls);
    grpc_tls_credentials_options_set_cert_request_type(options, mutual);
    return grpc_tls_server_credentials_create(options);
}
