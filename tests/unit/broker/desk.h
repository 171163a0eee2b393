/* The broker's services on loopback, over a real Postgres, and callers with real certificates. */
#pragma once

#include <pthread.h>

#include "common/base/map.h"
#include "paddock/internal/v1/broker.methods.h"
#include "paddock/v1/secrets.methods.h"
#include "services/credential-broker/broker.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/rpc/peers.h"
#include "tests/unit/token_keys.h"

#define DESK_HOST "one"

typedef struct desk {
    peers *network;
    pthread_t thread;
    pd_arena arena;
    struct broker broker;
    token_keys keys;
    pd_map channels;
    /* Who the api-gateway says is calling. They start as an admin of the tenant "ours". */
    const char *tenant_id;
    const char *key_id;
    const char *role;
    const char *owner; /* of its grants' sandbox */
    /* Of the last call. */
    void *response;
    pd_error failure;
} desk;

/* The master key is V1_MASTER_KEY. */
int desk_setup(void **state);
int desk_teardown(void **state);
#define desk_test(test) cmocka_unit_test_setup_teardown(test, desk_setup, desk_teardown)

/* Calls as the first service that may. The request is JSON with ' for ", and so is the result,
 * which for a failure is "<code>: <message>". */
const char *desk_call(desk *self, const pd_method *method, const char *format, ...) PD_PRINTF(3, 4);

/* With the secret bound to a.test. */
const char *desk_create(desk *self, const char *name, const char *token);

/* For the present tenant. `names` is ended by NULL. */
const char *desk_grant(desk *self, const char *host, int64_t lifetime_ms, const char *const *names);
/* The answer to a lease of that one secret. */
const char *desk_lease(desk *self, const char *name);

void desk_sql(desk *self, const char *sql);

/* As assert_contains, for an answer that must be fetched only once. */
static inline void expect(const char *answer, const char *part)
{
    assert_contains(answer, part);
}
