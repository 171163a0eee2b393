/* A real gRPC server on loopback that plays a host, and clients with certificates for it. */
#pragma once

#include "common/pki/pki.h"
#include "common/rpc/client.h"
#include "common/rpc/server.h"
#include "tests/unit/scratch.h"

#define SERVER_NAME "one.host-worker." PD_IDENTITY_DOMAIN

typedef struct peers {
    void *folder;
    pd_arena arena;
    pd_credential authority;
    pd_loop *loop;
    pd_rpc *rpc;
    pd_rpc_server *server;
    const char *address;
} peers;

/* The state is a `peers` whose server waits for its routes and for peers_listen. */
int peers_setup(void **state);
int peers_teardown(void **state);
#define cmocka_unit_test_with_peers(test)                                                          \
    cmocka_unit_test_setup_teardown(test, peers_setup, peers_teardown)

void peers_listen(peers *self);

/* Files that trust the peers' authority, with a certificate for `name` from `issuer`. */
pd_tls_files peers_certify(peers *self, const pd_credential *issuer, const char *name);

pd_rpc_channel *peers_connect(peers *self, const char *service);

/* Turns the loop once without waiting for more than a millisecond. */
void peers_turn(peers *self);
