#include "tests/unit/broker/desk.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/json/json.h"
#include "services/credential-broker/issuer/issuer.h"
#include "services/credential-broker/keys/vault.h"
#include "tests/unit/broker/fixture_v1.h"
#include "tests/unit/quotes.h"

enum { CONNECTIONS = 6, REMEMBERED_GRANTS = 64, PATIENCE_MS = 60000 };

static void *serve(void *loop)
{
    pd_loop_run(loop);
    return NULL;
}

int desk_setup(void **state)
{
    desk *self = *state = pd_new(desk);
    void *network;
    assert_int_equal(peers_setup(&network), 0);
    *self = (desk){network, .tenant_id = "ours", .key_id = "key", .role = "3"};
    self->keys = token_keys_make(self->network->folder);
    self->broker = (struct broker){
        postgres_pool(CONNECTIONS, PATIENCE_MS, PATIENCE_MS),
        scratch_write(self->network->folder, "master.key", V1_MASTER_KEY, &self->arena),
        pd_grant_cache_new(self->keys.verifying, REMEMBERED_GRANTS),
        issuer_new("https://paddock.test/", NULL)};
    pd_error err;
    assert_ok(pd_db_migrate_once_up(self->broker.db, &broker_schema, &err), &err);
    broker_serve_keys(&self->broker, self->network->server);
    broker_serve_secrets(&self->broker, self->network->server);
    broker_serve_credentials(&self->broker, self->network->server);
    broker_serve_issuers(&self->broker, self->network->server);
    peers_listen(self->network);
    return pthread_create(&self->thread, NULL, serve, self->network->loop);
}

static void free_channel(void *channel)
{
    pd_rpc_channel_free(channel);
}

int desk_teardown(void **state)
{
    pd_autofree desk *self = *state;
    pd_loop_stop(self->network->loop);
    pthread_join(self->thread, NULL);
    pd_map_done(&self->channels, free_channel);
    int result = peers_teardown(&(void *){self->network});
    desk_sql(self, "DROP SCHEMA public CASCADE");
    desk_sql(self, "CREATE SCHEMA public");
    pd_db_free(self->broker.db);
    issuer_free(self->broker.issuer);
    pd_grant_cache_free(self->broker.grants);
    token_keys_done(&self->keys);
    pd_arena_done(&self->arena);
    return result;
}

static pd_rpc_channel *channel_of(desk *self, const char *service)
{
    bool of_host =
        pd_text_equal(service, "egress-gateway") || pd_text_equal(service, "host-worker");
    if (!pd_map_get(&self->channels, service))
        pd_map_put(&self->channels, service,
                   peers_connect(self->network,
                                 of_host ? pd_arena_format(&self->arena, DESK_HOST ".%s", service)
                                         : service));
    return pd_map_get(&self->channels, service);
}

const char *desk_call(desk *self, const pd_method *method, const char *format, ...)
{
    pd_autofree char *json = NULL;
    va_list args;
    va_start(args, format);
    assert_true(vasprintf(&json, format, args) >= 0);
    va_end(args);
    ProtobufCMessage *request = quoted_message(method->request, json, &self->arena);
    pd_error *err = &self->failure;

    const pd_header headers[] = {{PD_HEADER_TENANT, self->tenant_id},
                                 {PD_HEADER_KEY_ID, self->key_id},
                                 {PD_HEADER_ROLE, self->role},
                                 {0}};
    *err = (pd_error){0};
    if (pd_rpc_call(channel_of(self, method->callers[0]), method,
                    &(pd_rpc_options){.headers = headers}, request, &self->arena, &self->response,
                    err) < 0)
        return pd_arena_format(&self->arena, "%s: %s", pd_code_name(err->code), err->message);
    pd_autobuffer pd_buffer text = {0};
    pd_json_encode(self->response, 0, &text);
    return single_quoted(pd_buffer_text(&text), &self->arena);
}

const char *desk_create(desk *self, const char *name, const char *token)
{
    return desk_call(self, &pd_method_create_secret,
                     "{'name': '%s', 'value': {'token': '%s'}, 'binding': {'hosts': ['A.test.']}}",
                     name, token);
}

const char *desk_grant(desk *self, const char *host, int64_t lifetime_ms, const char *const *names)
{
    pd_egress_grant grant = {
        {self->tenant_id, "sandbox", 1, host, pd_wall_ms() + lifetime_ms}, names, self->owner};
    pd_autofree char *text =
        pd_egress_grant_sign(self->keys.signing, &grant, pd_wall_ms() - PATIENCE_MS, NULL);
    assert_non_null(text);
    return pd_arena_strdup(&self->arena, text);
}

const char *desk_lease(desk *self, const char *name)
{
    return desk_call(self, &pd_method_lease_secrets, "{'grant': '%s'}",
                     desk_grant(self, DESK_HOST, PATIENCE_MS, (const char *[]){name, NULL}));
}

void desk_sql(desk *self, const char *sql)
{
    run_sql(self->broker.db, sql);
}
