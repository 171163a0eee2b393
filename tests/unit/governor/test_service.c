/* Who may add to the egress log and who may read it, over real gRPC. */
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/stream/unary.h"
#include "common/token/egress_grant.h"
#include "paddock/internal/v1/egress.methods.h"
#include "paddock/v1/network.methods.h"
#include "services/governor/egress/service.h"
#include "services/governor/schema.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/rpc/peers.h"
#include "tests/unit/token_keys.h"

#define HOUR_MS INT64_C(3600000)

typedef Paddock__Internal__V1__ReportEgressRequest report_request;
typedef Paddock__V1__ListEgressLogRequest list_request;
typedef Paddock__V1__ListEgressLogResponse list_response;

static peers *around;
static token_keys keys;
static struct egress_service service;
static pd_error status;

static void answered(void *user, const void *response, const pd_error *err)
{
    status = err ? *err : (pd_error){PD_OK, .message = "fine"};
    if (response)
        *(void **)user = pd_message_copy(&around->arena, response);
}

/* NULL on failure. `status` has the outcome. */
static void *call(const char *caller, const pd_method *method, const void *request,
                  const pd_header *headers)
{
    pd_auto(pd_rpc_channel) pd_rpc_channel *channel = peers_connect(around, caller);
    void *response = NULL;
    status = (pd_error){0};
    pd_unary_start(pd_rpc_open(channel, method, &(pd_rpc_options){60000, .headers = headers}),
                   request, method->response, 0, answered, &response);
    while (!status.message[0])
        peers_turn(around);
    return response;
}

static list_response *list(const char *tenant_id, list_request request)
{
    request.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(pd_method_list_egress_log.request);
    const pd_header headers[] = {
        {PD_HEADER_TENANT, tenant_id}, {PD_HEADER_KEY_ID, "key"}, {PD_HEADER_ROLE, "1"}, {0}};
    return call("api-gateway", &pd_method_list_egress_log, &request, headers);
}

static report_request *new_report(char *batch_id)
{
    report_request *request = pd_message_new(&around->arena, pd_method_report_egress.request);
    request->batch_id = batch_id;
    request->sandboxes = pd_arena_array(&around->arena, 8, sizeof(void *));
    return request;
}

/* Adds copies of one entry, which claims to be another sandbox's, and returns it. */
static Paddock__V1__EgressLogEntry *add(report_request *request, const char *tenant_id,
                                        const char *host_id, int64_t expired_ms, size_t count)
{
    pd_arena *arena = &around->arena;
    int64_t expire_ms = pd_wall_ms() - expired_ms;
    const pd_egress_grant grant = {{tenant_id, "granted", 1, host_id, expire_ms},
                                   (const char *[]){NULL}};
    pd_autofree char *signed_grant =
        pd_egress_grant_sign(keys.signing, &grant, expire_ms - HOUR_MS, NULL);
    Paddock__Internal__V1__ReportEgressRequest__Sandbox *report =
        pd_message_new(arena, &paddock__internal__v1__report_egress_request__sandbox__descriptor);
    report->grant = pd_arena_strdup(arena, signed_grant);
    Paddock__V1__EgressLogEntry *entry =
        pd_message_new(arena, &paddock__v1__egress_log_entry__descriptor);
    entry->time = pd_timestamp_new(arena, pd_wall_us());
    entry->sandbox_id = "claimed";
    report->entries = pd_arena_array(arena, count, sizeof(void *));
    while (report->n_entries < count)
        report->entries[report->n_entries++] = entry;
    request->sandboxes[request->n_sandboxes++] = report;
    return entry;
}

static pd_code report(const char *caller, const report_request *request)
{
    call(caller, &pd_method_report_egress, request, NULL);
    return status.code;
}

static void only_a_grant_for_the_calling_host_adds_entries(void **state)
{
    (void)state;
    report_request *request = new_report("mixed");
    add(request, "foreign", "two", 0, 1);
    add(request, "stale", "one", 25 * HOUR_MS, 1);
    add(request, "forged", "one", 0, 1);
    request->sandboxes[2]->grant[50] ^= 1;
    add(request, "red", "one", 23 * HOUR_MS, 2);
    assert_int_equal(report("egress-gateway", request), PD_UNAUTHENTICATED);
    assert_int_equal(report("one.host-worker", request), PD_PERMISSION_DENIED);
    assert_int_equal(query_number(service.db, "SELECT count(*) FROM audit_records"), 0);

    assert_int_equal(report("one.egress-gateway", request), PD_PERMISSION_DENIED);
    assert_contains(status.message, "3 of 5 entries were not stored");
    assert_int_equal(query_number(service.db, "SELECT count(*) FROM audit_records"), 2);
    const list_response *own = list("red", (list_request){.sandbox_id = "granted"});
    assert_int_equal(own->n_entries, 2);
    assert_string_equal(own->entries[0]->sandbox_id, "granted");
    assert_int_equal(list("blue", (list_request){.sandbox_id = "granted"})->n_entries, 0);
}

static void a_batch_beyond_its_limits_is_refused(void **state)
{
    (void)state;
    report_request *requests[] = {new_report("a"), new_report("b"), new_report("c"),
                                  new_report("no spaces")};
    add(requests[0], "wild", "one", 0, 5001);
    add(requests[1], "wild", "one", 0, 1)->time = NULL;
    add(requests[2], "wild", "one", 0, 1)->path =
        memset(pd_arena_alloc(&around->arena, 9000), 'x', 8999);
    for (size_t i = 0; i < PD_COUNT(requests); i++)
        assert_int_equal(report("one.egress-gateway", requests[i]), PD_INVALID_ARGUMENT);
}

static void a_follow_token_from_an_empty_log_gives_what_comes_later(void **state)
{
    (void)state;
    const list_response *page = list("green", (list_request){0});
    assert_string_equal(page->next_page_token, "");
    report_request *request = new_report("later");
    add(request, "green", "one", 0, 3);
    assert_int_equal(report("one.egress-gateway", request), PD_OK);

    page = list("green", (list_request){.page_size = 2, .page_token = page->follow_token});
    assert_int_equal(page->n_entries, 2);
    page = list("green", (list_request){.page_token = page->next_page_token});
    assert_int_equal(page->n_entries, 1);
    assert_string_equal(page->next_page_token, "");
    assert_int_equal(list("green", (list_request){.page_token = page->follow_token})->n_entries, 0);

    assert_null(list("green", (list_request){.newest_first = 1, .page_token = page->follow_token}));
    assert_contains(status.message, "keep newest_first as it was");
    assert_null(list("green", (list_request){.verdict = 9}));
    assert_int_equal(status.code, PD_INVALID_ARGUMENT);
}

static int setup(void **state)
{
    if (postgres_setup(state) < 0 || peers_setup((void **)&around) < 0)
        return -1;
    keys = token_keys_make(around->folder);
    service.grant_key = keys.verifying;
    service.db = postgres_pool(2, 60000, 60000);
    egress_service_serve(&service, around->server);
    peers_listen(around);
    return pd_db_migrate(service.db, &governor_schema, NULL);
}

static int teardown(void **state)
{
    int result = peers_teardown((void **)&around);
    pd_db_free(service.db);
    token_keys_done(&keys);
    return result + postgres_teardown(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_grant_for_the_calling_host_adds_entries),
        cmocka_unit_test(a_batch_beyond_its_limits_is_refused),
        cmocka_unit_test(a_follow_token_from_an_empty_log_gives_what_comes_later),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}
