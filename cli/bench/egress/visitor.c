#include "cli/bench/egress/visitor.h"

#include <string.h>
#include <unistd.h>

#include "cli/bench/egress/whereabouts.h"
#include "common/base/file.h"
#include "common/policy/match.h"
#include "paddock/v1/network.methods.h"
#include "paddock/v1/secrets.methods.h"
#include "paddock/v1/tenants.methods.h"

#define SECRET_NAME "bench"
/* The limits stay in force, and out of the way. */
#define BYTES_PER_SECOND "100000000000"

/* Takes `request`, the call's JSON form. */
static int call_with(client *api, const pd_method *method, json_t *request, pd_arena *arena,
                     void *response, pd_error *err)
{
    pd_auto(json_t) json_t *given = request;
    ProtobufCMessage *message = NULL;
    if (pd_json_to_message(method->request, given, PD_JSON_REFUSE_UNKNOWN, arena, &message, err) <
        0)
        return -1;
    return client_call(api, method, message, arena, response, err);
}

/* Sets `api` to act for the new tenant. It shares the operator's connection. */
static int create_tenant(bench *b, const origin *server, visitor *guest, client *api, pd_error *err)
{
    const char *name = pd_arena_format(b->arena, "bench-%s", b->mark);
    if (call_with(b->api, &pd_method_create_tenant, json_pack("{s:s}", "name", name), b->arena,
                  NULL, err) < 0)
        return -1;
    guest->tenant = name;
    Paddock__V1__CreateKeyResponse *key = NULL;
    if (call_with(
            b->api, &pd_method_create_key,
            json_pack("{s:s, s:s, s:s}", "tenant", name, "name", "bench", "role", "ROLE_ADMIN"),
            b->arena, &key, err) < 0)
        return -1;
    *api = *b->api;
    api->headers[0].value = pd_arena_format(b->arena, "Bearer %s", key->secret);
    return call_with(b->api, &pd_method_set_network_grant,
                     json_pack("{s:s, s:{s:[{s:s, s:[o]}], s:{s:s}, s:{s:s}}}", "tenant", name,
                               "grant", "openRanges", "cidr", FLEET_ADDRESS, "ports",
                               json_sprintf("%d", server->port), "staticHosts", ORIGIN_HOST,
                               FLEET_ADDRESS, "limits", "bytesPerSecond", BYTES_PER_SECOND),
                     b->arena, NULL, err);
}

static int create_secret(bench *b, const origin *server, visitor *guest, pd_error *err)
{
    Paddock__V1__CreateSecretResponse *created = NULL;
    if (call_with(b->api, &pd_method_create_secret,
                  json_pack("{s:s, s:{s:s}, s:{s:[s]}}", "name", SECRET_NAME, "value", "token",
                            server->token, "binding", "hosts", ORIGIN_HOST),
                  b->arena, &created, err) < 0)
        return -1;
    guest->way.credential = created->secret->placeholder;
    return 0;
}

int visitor_arrive(bench *b, const origin *server, visitor *guest, pd_error *err)
{
    guest->trust_file = fleet_path(b->local, EXTRA_CAS_DIR "/bench-%s.pem", b->mark);
    client api;
    bench theirs = *b;
    theirs.api = &api;
    char *allowed = pd_arena_format(b->arena, ORIGIN_HOST ":%d", server->port);
    char *secret = SECRET_NAME;
    sandbox_spec spec = {.policy = {.allow = {1, &allowed}, .secrets = {1, &secret}}};
    Paddock__V1__CreateSandboxResponse *created = NULL;
    if (pd_file_replace(AT_FDCWD, guest->trust_file, server->authority, strlen(server->authority),
                        0644, false, err) < 0 ||
        create_tenant(b, server, guest, &api, err) < 0 ||
        create_secret(&theirs, server, guest, err) < 0 ||
        bench_create(&theirs, spec, &created, err) < 0)
        return -1;
    b->runtime = theirs.runtime;
    b->pool_taken_us = theirs.pool_taken_us;
    guest->way.address =
        pd_arena_format(b->arena, "%s:%d",
                        pd_address_text(pd_stand_in_address(ORIGIN_HOST), b->arena), server->port);
    return find_whereabouts(b->local, created->sandbox, &guest->way.network, &guest->proxy, err);
}

void visitor_leave(bench *b, visitor *guest)
{
    if (guest->proxy)
        pd_close(&guest->way.network);
    if (guest->trust_file)
        unlink(guest->trust_file);
    pd_error err;
    if (guest->tenant &&
        call_with(b->api, &pd_method_delete_tenant, json_pack("{s:s}", "tenant", guest->tenant),
                  b->arena, NULL, &err) < 0)
        cli_line(stderr, "paddock: cannot delete the tenant %s: %s", guest->tenant, err.message);
}
