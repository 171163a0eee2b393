/* Where values go, and where they do not. */
#include <sodium.h>

#include "tests/unit/credentials/stage.h"

#define KEY "paddock.key.placeholder"
#define VALUE "t0k/en+v=lue"

static stage *bound(void **state, const char *binding, const char *policy)
{
    stage *self = *state;
    stage_secrets(
        self,
        pd_arena_format(
            &self->arena,
            "{'secret': {'id': 'one', 'name': 'Key', 'binding': {'hosts': ['a.test', '*.c.test'] "
            "%s}},"
            " 'value': {'token': '" VALUE "'}, 'previousValue': {'token': 'older-value'}},"
            "{'secret': {'id': 'two', 'name': 'other', 'binding': {'hosts': ['a.test', 'b.test']}},"
            " 'value': {'token': 'other-value'}}",
            binding));
    stage_policy(self, policy ? policy : "{'secrets': ['KEY', 'other']}");
    stage_wait(self, 1000);
    return self;
}

static char *basic(stage *self, const char *credentials)
{
    char encoded[200];
    sodium_bin2base64(encoded, sizeof encoded, (const uint8_t *)credentials, strlen(credentials),
                      sodium_base64_VARIANT_ORIGINAL);
    return pd_arena_format(&self->arena, "Basic %s", encoded);
}

static void a_placeholder_is_replaced_for_any_method(void **state)
{
    stage *self = bound(state, "", NULL);
    static const char *const methods[] = {"GET", "POST", "DELETE", "PROPFIND"};
    for (size_t i = 0; i < PD_COUNT(methods); i++) {
        trip *made =
            trip_start(self, trip_new(self, methods[i], "https://x.y.c.test/",
                                      "authorization: Bearer " KEY "\nx-api-key: " KEY "," KEY));
        assert_string_equal(sent_header(made, "authorization"), "Bearer " VALUE);
        assert_string_equal(sent_header(made, "x-api-key"), VALUE "," VALUE);
        assert_string_equal(loan_names(made->borrowed)[0], "Key");
        assert_null(loan_names(made->borrowed)[1]);
        assert_null(loan_note(made->borrowed));
    }
}

static void basic_credentials_are_opened(void **state)
{
    stage *self = bound(state, "", NULL);
    static const char *const cases[][2] = {
        {"git:" KEY, "git:" VALUE},     {KEY ":", VALUE ":"},
        {"me:" KEY, "me:" VALUE},       {"paddock.other.placeholder:" KEY, "other-value:" VALUE},
        {"me:password", "me:password"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        char *header = pd_arena_format(&self->arena, "authorization: %s", basic(self, cases[i][0]));
        assert_string_equal(sent_header(get(self, "https://a.test/", header), "authorization"),
                            basic(self, cases[i][1]));
    }
    char *odd =
        pd_arena_format(&self->arena, "authorization: bASIC  %s", basic(self, "me:" KEY) + 6);
    *strchr(odd, '=') = '\0';
    assert_true(
        loan_is_needed(&self->owner, &trip_new(self, "GET", "https://z.test/", odd)->request));
    assert_string_equal(sent_header(get(self, "https://a.test/", odd), "authorization"),
                        basic(self, "me:" VALUE));
}

static void only_the_bindings_parameters_get_the_value(void **state)
{
    stage *self = bound(state, ", 'queryParameters': ['api key']", NULL);
    trip *made = get(
        self, "https://a.test/" KEY "?a=%zz&&api+key=" KEY "&q=" KEY "&api%20key=x;q=" KEY "&" KEY,
        "");
    assert_string_equal(made->request.query,
                        "a=%zz&&api+key=t0k%2Fen%2Bv%3Dlue&q=" KEY "&api%20key=x;q=" KEY "&" KEY);
    assert_string_equal(made->request.path, "/" KEY);
    assert_contains(loan_note(made->borrowed), "query parameter");
}

static void elsewhere_a_placeholder_goes_on_unchanged(void **state)
{
    stage *self = bound(state, ", 'methods': ['GET'], 'paths': ['/v1/**']", NULL);
    static const struct {
        const char *method, *url, *header, *value, *note;
    } cases[] = {
        {"GET", "https://b.test/v1/x", "authorization", KEY, "host"},
        {"GET", "https://c.test/v1/x", "authorization", KEY, "host"},
        {"GET", "https://xa.test/v1/x", "authorization", KEY, "host"},
        {"GET", "http://a.test/v1/x", "authorization", KEY, "allow_plain_http"},
        {"PUT", "https://a.test/v1/x", "authorization", KEY, "method"},
        {"GET", "https://a.test/v2/x", "authorization", KEY, "path"},
        {"GET", "https://a.test/v1/../admin", "authorization", KEY, "path"},
        {"GET", "https://a.test/v1/x", "user-agent", KEY, "header"},
        {"GET", "https://a.test/v1/x", "authorization", "paddock.unknown.placeholder", "policy"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        char *header = pd_arena_format(&self->arena, "%s: %s", cases[i].header, cases[i].value);
        trip *made = trip_start(self, trip_new(self, cases[i].method, cases[i].url, header));
        assert_string_equal(sent_header(made, cases[i].header), cases[i].value);
        assert_contains(loan_note(made->borrowed), cases[i].note);
        assert_null(loan_names(made->borrowed)[0]);
    }
    trip *nameless = trip_new(self, "GET", "https://a.test/v1/x", "authorization: " KEY);
    nameless->request.host = NULL;
    assert_string_equal(sent_header(trip_start(self, nameless), "authorization"), KEY);
    assert_string_equal(
        sent_header(get(self, "https://a.test/v1/x", "authorization: " KEY), "authorization"),
        VALUE);
}

static void a_method_that_a_header_names_must_be_bound_too(void **state)
{
    stage *self = bound(state, ", 'methods': ['GET', 'POST']", NULL);
    static const char *const cases[][2] = {
        {"x-http-method-override: DELETE", KEY},
        {"x-method-override: POST\nx_http_method: put", KEY},
        {"x-http-method-override: POST", VALUE},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        char *headers = pd_arena_format(&self->arena, "authorization: " KEY "\n%s", cases[i][0]);
        assert_string_equal(sent_header(get(self, "https://a.test/", headers), "authorization"),
                            cases[i][1]);
    }
}

static void a_binding_can_choose_its_headers_and_allow_plain_http(void **state)
{
    stage *self = bound(state, ", 'headers': ['x-own'], 'allowPlainHttp': true", NULL);
    trip *made = get(self, "http://a.test/", "authorization: " KEY "\nx-own: " KEY);
    assert_string_equal(sent_header(made, "authorization"), KEY);
    assert_string_equal(sent_header(made, "x-own"), VALUE);
    trip_end(made);
    assert_string_equal(sent_header(made, "x-own"), KEY);
}

#define RULES                                                                                      \
    "{'setHeaders': [{'host': 'a.test', 'headers': {'X-Token': 'k=${secrets.KEY};', 'x-plain': "   \
    "'1'}},"                                                                                       \
    "{'host': '*.test', 'headers': {'x-token': '${secrets.key}', 'x-wide': '1'}}]}"

static void the_first_header_rule_sets_headers_within_the_binding(void **state)
{
    stage *self = bound(state, "", RULES);
    trip *made = get(self, "https://a.test/",
                     "x-token: mine\nx-token: again\nx_plain: 2\nauthorization: " KEY);
    assert_string_equal(sent_header(made, "x-token"), "k=" VALUE ";");
    assert_string_equal(sent_header(made, "x-plain"), "1");
    assert_string_equal(sent_header(made, "x-wide"), "");
    assert_string_equal(sent_header(made, "authorization"), KEY);
    assert_null(made->request.headers[3].name);

    made = get(self, "https://b.test/", "x-token: mine");
    assert_string_equal(sent_header(made, "x-token"), "mine");
    assert_string_equal(sent_header(made, "x-wide"), "1");
    assert_contains(loan_note(made->borrowed), "host");
    assert_string_equal(sent_header(get(self, "http://a.test/", ""), "x-token"), "");

    bound(state, ", 'headers': ['authorization']", RULES);
    assert_string_equal(sent_header(get(self, "https://a.test/", ""), "x-token"), "");
}

static const char *scrubbed(stage *self, const char *url)
{
    pd_http_header *echo = parse_headers("echo: " VALUE " older-value other-value", &self->arena);
    return loan_scrub_fields(get(self, url, "authorization: " KEY)->borrowed, echo)->value;
}

static void any_header_rule_reaches_further_for_rules_alone(void **state)
{
    stage *self = bound(state, ", 'anyHeaderRule': true",
                        "{'secrets': ['key'], 'setHeaders': [{'host': 'z.test', 'headers': "
                        "{'x-token': '${secrets.key}'}}]}");
    trip *made = get(self, "https://z.test/", "authorization: " KEY);
    assert_string_equal(sent_header(made, "x-token"), VALUE);
    assert_string_equal(sent_header(made, "authorization"), KEY);
    assert_string_equal(scrubbed(self, "https://z.test/"), "************ *********** other-value");
}

static void a_host_cannot_test_guesses_at_another_hosts_secret(void **state)
{
    stage *self = bound(state, "", NULL);
    assert_string_equal(scrubbed(self, "https://a.test/"), "************ *********** ***********");
    assert_string_equal(scrubbed(self, "https://b.test/"), VALUE " older-value ***********");
    assert_string_equal(scrubbed(self, "https://z.test/"), VALUE " older-value other-value");
}

static void a_rate_costs_one_permit_for_each_request_that_uses_it(void **state)
{
    stage *self = bound(state, ", 'requestsPerMinute': 5", NULL);
    assert_true(get(self, "https://a.test/", "authorization: " KEY "\nx-api-key: " KEY)->ready);
    assert_true(get(self, "https://a.test/", "authorization: paddock.other.placeholder")->ready);
    assert_int_equal(self->permit_count, 1);

    self->retry_after_ms = 1500;
    trip *made = get(self, "https://a.test/", "authorization: " KEY);
    assert_int_equal(made->refusal.code, PD_RESOURCE_EXHAUSTED);
    assert_int_equal(loan_retry_after(made->borrowed), 2);
    assert_string_equal(made->request.headers[0].value, KEY);
    self->broker_is_down = true;
    assert_int_equal(get(self, "https://a.test/", "authorization: " KEY)->refusal.code,
                     PD_UNAVAILABLE);
}

static void a_secret_that_goes_while_its_permit_is_awaited_is_not_sent(void **state)
{
    stage *self = bound(state, ", 'requestsPerMinute': 5", NULL);
    get(self, "https://a.test/", "");
    self->answer_delay_ms = 2000;
    trip *made = get(self, "https://a.test/", "authorization: " KEY);
    self->answer_delay_ms = 0;
    stage_secrets(self, "");
    stage_wait(self, 2000);
    assert_string_equal(sent_header(made, "authorization"), KEY);
    assert_contains(loan_note(made->borrowed), "deleted");
}

static void placeholders_cannot_blow_a_request_up(void **state)
{
    stage *self = *state;
    stage_secrets(self, pd_arena_format(&self->arena,
                                        "{'secret': {'name': 'key', 'binding': {'hosts': "
                                        "['a.test']}}, 'value': {'token': '%08192d'}}",
                                        7));
    stage_policy(self, "{'secrets': ['key']}");
    assert_true(get(self, "https://a.test/", "authorization: " KEY)->ready);
    trip *made =
        get(self, "https://a.test/", "authorization: " KEY KEY KEY KEY KEY KEY KEY KEY KEY);
    assert_int_equal(made->refusal.code, PD_INVALID_ARGUMENT);
}

static void a_request_asks_only_for_what_can_be_scrubbed(void **state)
{
    stage *self = bound(state, "", NULL);
    static const char *const cases[][3] = {
        {"accept-encoding: GZIP,br;q=0.5", "accept-encoding", "GZIP,br;q=0.5"},
        {"accept-encoding: dcb, gzip ,*\naccept-encoding: zstd;q=1", "accept-encoding",
         "gzip, zstd;q=1"},
        {"accept-encoding: compress", "accept-encoding", "identity"},
        {"accept-encoding: gzip\nrange: bytes=5-", "accept-encoding", "identity"},
        {"accept-encoding: gzip\nrange: bytes=5-", "range", "bytes=5-"},
        {"grpc-accept-encoding: snappy,gzip", "grpc-accept-encoding", "gzip"},
        {"sec-websocket-extensions: permessage-deflate", "sec-websocket-extensions", ""},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_string_equal(sent_header(get(self, "https://a.test/", cases[i][0]), cases[i][1]),
                            cases[i][2]);
    assert_string_equal(
        sent_header(get(self, "https://z.test/", "accept-encoding: compress"), "accept-encoding"),
        "compress");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        stage_test(a_placeholder_is_replaced_for_any_method),
        stage_test(basic_credentials_are_opened),
        stage_test(only_the_bindings_parameters_get_the_value),
        stage_test(elsewhere_a_placeholder_goes_on_unchanged),
        stage_test(a_method_that_a_header_names_must_be_bound_too),
        stage_test(a_binding_can_choose_its_headers_and_allow_plain_http),
        stage_test(the_first_header_rule_sets_headers_within_the_binding),
        stage_test(any_header_rule_reaches_further_for_rules_alone),
        stage_test(a_host_cannot_test_guesses_at_another_hosts_secret),
        stage_test(a_rate_costs_one_permit_for_each_request_that_uses_it),
        stage_test(a_secret_that_goes_while_its_permit_is_awaited_is_not_sent),
        stage_test(placeholders_cannot_blow_a_request_up),
        stage_test(a_request_asks_only_for_what_can_be_scrubbed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
