/* A scheduler's API on real tables and a real server with two threads, among scripted stand-ins for
 * the host "one" and the other services. It has the tenants "t" and "u". In JSON, ' stands for ".
 */
#pragma once

#include "common/token/token.h"
#include "paddock/internal/v1/directory.pb-c.h"
#include "services/scheduler/scheduler.h"
#include "tests/unit/scheduler/samples.h"

extern struct scheduler scheduler;
extern pd_token_key *grant_key;

int plane_setup(void **state);
int plane_teardown(void **state);
#define plane_test(test) cmocka_unit_test_setup_teardown(test, plane_setup, plane_teardown)

/* What the stand-ins answer to the next calls of a method; the last answer holds from then on. Each
 * is JSON, or "CODE REASON message" with a number and "-" for no reason. Default: "{}". */
void plane_script(const pd_method *method, const char *const *answers);
#define SCRIPT(name, ...) plane_script(&pd_method_##name, (const char *const[]){__VA_ARGS__, NULL})

/* Has `interlude` run when a stand-in next has a call of the method, before it answers. */
void plane_interrupt(const pd_method *method, void (*interlude)(void));

/* How often the stand-ins have been called, and the last request. */
size_t plane_count(const pd_method *method);
const void *plane_last(const pd_method *method);
/* The names of the methods that they were called with, each followed by a space. */
const char *plane_history(void);

/* The tenant that public calls are made for. It starts as "t". */
extern const char *plane_tenant;
/* In its place, the key that makes them. It starts as NULL, for an operator's that is in no table.
 */
extern const Paddock__Internal__V1__ResolveKeyResponse *plane_key;

/* Calls the scheduler as the service that may, from any thread. Returns the response or NULL. */
void *plane_try(const pd_method *method, const ProtobufCMessage *request, pd_rpc_options options,
                pd_arena *into, pd_error *err);

/* These two require success, and a failure, which is given as "code REASON: message". */
void *plane_call(const pd_method *method, const char *format, ...) PD_PRINTF(2, 3);
const char *plane_refusal(const pd_method *method, const char *format, ...) PD_PRINTF(2, 3);
#define CALL(name, ...) plane_call(&pd_method_##name, __VA_ARGS__)
#define REFUSAL(name, ...) plane_refusal(&pd_method_##name, __VA_ARGS__)

/* The JSON of a message, with ' for ". */
const char *plane_json(const void *message);

/* The number that a query gives. */
int64_t plane_number(const char *sql);

/* Has the builder upload a disk of 100 MiB for a tenant. Returns the snapshot's id. */
const char *plane_upload(const char *tenant_id);
