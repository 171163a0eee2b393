#include "tests/unit/rpc/peers.h"

#include "common/base/clock.h"
#include "common/base/random.h"

static pd_validity today(void)
{
    return (pd_validity){time(NULL) - 60, time(NULL) + 3600};
}

int peers_setup(void **state)
{
    peers *self = *state = pd_new(peers);
    self->loop = pd_loop_new();
    self->rpc = pd_rpc_new(self->loop);
    self->server = pd_rpc_server_new(self->rpc, 2);
    return pd_pki_new_authority("test", today(), &self->authority, NULL) +
           scratch_setup(&self->folder);
}

int peers_teardown(void **state)
{
    pd_autofree peers *self = *state;
    pd_rpc_server_free(self->server);
    pd_rpc_free(self->rpc);
    pd_loop_free(self->loop);
    pd_credential_done(&self->authority);
    pd_arena_done(&self->arena);
    return scratch_teardown(&self->folder);
}

static const char *save(peers *self, const char *pem)
{
    char name[PD_ID_SIZE];
    pd_random_id(name);
    return scratch_write(self->folder, name, pem, &self->arena);
}

pd_tls_files peers_certify(peers *self, const pd_credential *issuer, const char *name)
{
    pd_autocredential pd_credential leaf = {0};
    pd_error err;
    assert_ok(pd_pki_issue(issuer, (const char *[]){name, NULL}, today(), &leaf, &err), &err);
    return (pd_tls_files){save(self, self->authority.certificate), save(self, leaf.certificate),
                          save(self, leaf.key)};
}

void peers_listen(peers *self)
{
    pd_tls_files tls = peers_certify(self, &self->authority, SERVER_NAME);
    pd_error err;
    assert_ok(pd_rpc_server_start(self->server, "127.0.0.1:0", &tls, &err), &err);
    self->address = pd_arena_format(&self->arena, "127.0.0.1:%d", pd_rpc_server_port(self->server));
}

pd_rpc_channel *peers_connect(peers *self, const char *service)
{
    pd_autofree char *name = pd_identity_name(service, NULL);
    pd_tls_files tls = peers_certify(self, &self->authority, name);
    pd_rpc_channel *channel = pd_rpc_connect(self->rpc, self->address, &tls, SERVER_NAME, NULL);
    assert_non_null(channel);
    return channel;
}

void peers_turn(peers *self)
{
    uv_run(pd_loop_uv(self->loop), UV_RUN_NOWAIT);
    pd_sleep_ms(1);
}
