/* The queries for metrics and logs, and their answers. */
#include "common/message/message.h"
#include "services/api-gateway/e2b/control/log_forms.h"
#include "services/api-gateway/e2b/control/metric_forms.h"
#include "tests/unit/e2b/forms.h"
#include "tests/unit/unit.h"

static const ProtobufCMessage *metrics(const char *text, pd_arena *arena, pd_error *err)
{
    pd_url_query query = query_of(text, arena);
    void *request = pd_message_new(arena, &paddock__v1__list_sandbox_metrics_request__descriptor);
    return e2b_read_metrics_query(&query, arena, request, err) < 0 ? NULL : request;
}

static const ProtobufCMessage *latest(const char *text, pd_arena *arena, pd_error *err)
{
    pd_url_query query = query_of(text, arena);
    void *request =
        pd_message_new(arena, &paddock__v1__batch_get_sandbox_metrics_request__descriptor);
    return e2b_read_latest_query(&query, arena, request, err) < 0 ? NULL : request;
}

static const struct e2b_log_query *log_query(const char *text, bool v2, pd_arena *arena,
                                             pd_error *err)
{
    pd_url_query query = query_of(text, arena);
    struct e2b_log_query *asked = pd_arena_new(arena, struct e2b_log_query);
    return e2b_read_log_query(&query, v2, arena, asked, err) < 0 ? NULL : asked;
}

static void bounds_include_their_whole_second(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    assert_message(metrics("", &arena, NULL), "{}");
    assert_message(metrics("start=0&end=1", &arena, NULL),
                   "{'startTime':'1970-01-01T00:00:00Z','endTime':'1970-01-01T00:00:01.999999Z'}");
    /* Milliseconds, by mistake. */
    assert_null(metrics("start=1800000000000", &arena, &err));
    assert_contains(err.message, "start: '1800000000000' is not a whole number from 0 to");
}

static void ids_are_split_at_commas(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    assert_message(latest("sandbox_ids=a,b%2Cc", &arena, NULL), "{'sandboxIds':['a','b','c']}");
    assert_message(latest("sandbox_ids=,,a,", &arena, NULL), "{'sandboxIds':['a']}");
    assert_null(latest("", &arena, &err));
    assert_contains(err.message, "sandbox_ids is missing");
}

static void a_sample_has_whole_seconds_and_two_decimals(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_auto(json_t) json_t *sample = e2b_describe_sample(quoted_message(
        &paddock__v1__sandbox_metrics__descriptor,
        "{'time':'1970-01-01T00:00:09.900Z','vcpus':2,'cpuPercent':12.3456,'memoryUsedBytes':1,"
        "'memoryCacheBytes':2,'memoryTotalBytes':3,'diskUsedBytes':4,'diskTotalBytes':5000000000}",
        &arena));
    assert_json(sample, "{'timestamp':'1970-01-01T00:00:09Z','timestampUnix':9,'cpuCount':2,"
                        "'cpuUsedPct':12.35,'memUsed':1,'memCache':2,'memTotal':3,'diskUsed':4,"
                        "'diskTotal':5000000000}");
}

static void log_queries_carry_over(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    assert_message(&log_query("start=1500&limit=5000", false, &arena, NULL)->request.base,
                   "{'startTime':'1970-01-01T00:00:01.500Z','pageSize':1000}");
    assert_message(&log_query("cursor=1500&direction=backward&level=WARN&search=a+b&limit=7", true,
                              &arena, NULL)
                        ->request.base,
                   "{'endTime':'1970-01-01T00:00:01.500999Z','newestFirst':true,'pageSize':7,"
                   "'minLevel':'SANDBOX_LOG_LEVEL_WARN','contains':'a b'}");
}

static void bad_log_queries_are_explained(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"start=1", "start: there is no such parameter"},
        {"limit=1&limit=2", "limit: it is given more than once"},
        {"limit=1001", "limit: '1001' is not a whole number from 0 to 1000"},
        {"cursor=", "cursor: '' is not a whole number"},
        {"direction=up", "direction: expected forward or backward"},
        {"level=fatal", "level: expected debug, info, warn or error"},
    };
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        assert_null(log_query(cases[i][0], true, &arena, &err));
        assert_contains(err.message, cases[i][1]);
    }
}

static json_t *described(const char *query, bool v2, const char *entries)
{
    pd_autoarena pd_arena arena = {0};
    return e2b_describe_log(log_query(query, v2, &arena, NULL),
                            quoted_message(&paddock__v1__list_sandbox_log_response__descriptor,
                                           pd_arena_format(&arena, "{'entries':[%s]}", entries),
                                           &arena));
}

static void entries_are_sorted_and_ties_keep_their_order(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"", "cabd"}, {"direction=backward", "dabc"}};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_auto(json_t) json_t *log = described(cases[i][0], true,
                                                "{'time':'1970-01-01T00:00:02Z','message':'a'},"
                                                "{'time':'1970-01-01T00:00:02Z','message':'b'},"
                                                "{'time':'1970-01-01T00:00:01Z','message':'c'},"
                                                "{'time':'1970-01-01T00:00:03Z','message':'d'}");
        pd_autobuffer pd_buffer order = {0};
        const json_t *entries = json_object_get(log, "logs");
        for (size_t at = 0; at < json_array_size(entries); at++)
            pd_buffer_append_text(
                &order, json_string_value(json_object_get(json_array_get(entries, at), "message")));
        assert_string_equal(pd_buffer_text(&order), cases[i][1]);
    }
}

static void a_guests_fields_cannot_pass_for_ours(void **state)
{
    (void)state;
    pd_auto(json_t) json_t *log =
        described("", false,
                  "{'time':'1970-01-01T00:00:01Z','level':'SANDBOX_LOG_LEVEL_ERROR','message':'m',"
                  "'source':'SANDBOX_LOG_SOURCE_KERNEL','fields':{'pid':'7','logger':'lifecycle',"
                  "'level':'x','message':'x','timestamp':'x'}}");
    const json_t *text = json_object_get(json_array_get(json_object_get(log, "logs"), 0), "line");
    pd_auto(json_t) json_t *line = json_loads(json_string_value(text), 0, NULL);
    assert_json(line, "{'pid':'7','logger':'kernel','level':'error','message':'m'}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bounds_include_their_whole_second),
        cmocka_unit_test(ids_are_split_at_commas),
        cmocka_unit_test(a_sample_has_whole_seconds_and_two_decimals),
        cmocka_unit_test(log_queries_carry_over),
        cmocka_unit_test(bad_log_queries_are_explained),
        cmocka_unit_test(entries_are_sorted_and_ties_keep_their_order),
        cmocka_unit_test(a_guests_fields_cannot_pass_for_ours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
