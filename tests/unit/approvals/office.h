/* The governor's desk for approvals, over real gRPC and with a real database. Its server also plays
 * the broker and the scheduler. */
#pragma once

#include <stdatomic.h>

#include "common/base/random.h"
#include "common/call/caller.h"
#include "common/message/message.h"
#include "paddock/internal/v1/holding.methods.h"
#include "paddock/v1/approvals.methods.h"
#include "services/governor/approvals/desk.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/rpc/peers.h"

#define HOST "one.egress-gateway"
#define DAY_US (INT64_C(86400) * 1000000)
#define NEW(method) pd_message_new(&around->arena, pd_method_##method.request)
#define TEXT(...) pd_arena_format(&around->arena, __VA_ARGS__)

typedef Paddock__Internal__V1__OpenHoldRequest open_request;
typedef Paddock__Internal__V1__HeldPiece held_piece;

extern peers *around;
extern struct desk desk;
extern pd_error status;
extern char tenant[PD_ID_SIZE];
extern pd_caller user; /* at first an admin of `tenant` */
extern atomic_bool broker_fails;
extern atomic_bool loopback_is_granted;

/* For cmocka_run_group_tests. */
int office_setup(void **state);
int office_teardown(void **state);

/* A test with a tenant of its own. */
int new_tenant(void **state);
int erase_tenant(void **state);
#define tenant_test(test) cmocka_unit_test_setup_teardown(test, new_tenant, erase_tenant)

/* NULL on failure. `status` has the outcome. */
void *call(const char *peer, const pd_method *method, const void *request);
#define AS_USER(method, request) call("api-gateway", &pd_method_##method, request)

held_piece *piece_of(uint32_t index, size_t size, bool last);
/* A request with a whole body of three bytes, not yet sent. */
open_request *opening(const char *sandbox_id);
/* Sends it as HOST, and fails the test if it is refused. */
open_request *opened(open_request *open);

/* The response's signing secret, or NULL on failure. */
const char *set_webhook(char *name, char *url, bool rotate, char *idempotency_key);
