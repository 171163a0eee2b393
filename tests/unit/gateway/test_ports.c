#include <sys/socket.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/json/forms.h"
#include "paddock/v1/files.methods.h"
#include "paddock/v1/ports.methods.h"
#include "services/api-gateway/dispatch/port_token.h"
#include "services/api-gateway/ports/passage.h"
#include "services/api-gateway/ports/secrecy.h"
#include "tests/unit/gateway/stage.h"

#define FIELDS(...) ((const pd_http_header[]){__VA_ARGS__, {0}})

static const struct port_domain domain = {"box.test"};

static void a_domain_is_read_as_people_write_it(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    const char *const cases[][2] = {
        {"Box.Test.", "https://80-id.box.test"},
        {"https://box.test:8443", "https://80-id.box.test:8443"},
        {"http://localhost:81", "http://80-id.localhost:81"},
    };
    struct port_domain parsed;
    pd_error err;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        assert_ok(port_domain_parse(cases[i][0], &parsed, &err), &err);
        assert_string_equal(port_url(&parsed, &(struct port_address){"id", 80}, &arena),
                            cases[i][1]);
    }
    const char *const wrong[] = {"",         "*.box.test", "a..b", "a/b",
                                 "10.0.0.1", "[::1]",      "a:0",  "a:x"};
    for (size_t i = 0; i < PD_COUNT(wrong); i++)
        assert_int_equal(port_domain_parse(wrong[i], &parsed, &err), -1);
}

static void only_a_name_right_below_the_domain_is_a_ports(void **state)
{
    (void)state;
    struct port_address address;
    assert_true(port_host_parse(&domain, "8000-AbC.Box.Test.:443", &address));
    assert_string_equal(address.sandbox_id, "abc");
    assert_int_equal(address.port, 8000);
    const char *const others[] = {
        "",          "box.test",        "api.box.test",         "80.box.test",
        "80-a",      "80-a.b.box.test", "80-a.box.test.evil",   "80-a.xbox.test",
        "127.0.0.1", "8x-a.box.test",   "80-a.box.test@x.test", "1.2-a.box.test",
    };
    for (size_t i = 0; i < PD_COUNT(others); i++)
        assert_false(port_host_parse(&domain, others[i], &address));
    assert_false(port_host_parse(&(struct port_domain){0}, "80-a.", &address));
}

static sandbox_record record_with(char *access_token)
{
    sandbox_record sandbox = PADDOCK__INTERNAL__V1__RESOLVE_SANDBOX_RESPONSE__INIT;
    sandbox.access_token = access_token;
    return sandbox;
}

static void a_token_holds_until_its_second_and_only_unchanged(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    sandbox_record mine = record_with(TOKEN), theirs = record_with(OTHER_TOKEN);
    const char *token = port_token_sign(&mine, (struct port_claim){80, 1000}, &arena);
    assert_int_equal(port_token_check(&mine, 80, token, 999999, NULL), 0);
    assert_int_equal(port_token_check(&mine, 80, token, 1000000, NULL), -1);
    assert_int_equal(port_token_check(&theirs, 80, token, 0, NULL), -1);

    uint64_t seed = 6;
    for (int round = 0; round < 5000; round++) {
        char *changed = pd_arena_format(&arena, "%s ", token);
        size_t at = next_random(&seed) % strlen(changed);
        changed[strlen(token)] = '\0';
        changed[at] = "0189af_-"[next_random(&seed) % 9];
        assert_int_equal(port_token_check(&mine, 80, changed, 0, NULL),
                         pd_text_equal(changed, token) ? 0 : -1);
    }
}

static const char *token_of(const char *method, const pd_http_header *headers, pd_arena *arena)
{
    pd_http_exchange exchange = {method, "/", "", "80-a.box.test", headers, .secure = true};
    struct visitor visitor;
    assert_true(visitor_read(&exchange, &domain, &visitor));
    const char *token = pd_arena_strdup(arena, visitor.token ? visitor.token : "none");
    pd_arena_done(&exchange.arena);
    return token;
}

static void a_cookie_serves_navigation_and_the_sandboxs_own_pages(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    const struct {
        const char *method, *site, *mode;
        pd_http_header from;
        const char *token;
    } cases[] = {
        {"GET", "cross-site", "navigate", {"referer", "https://x.test/"}, "t"},
        {"POST", "same-site", "navigate", {"origin", "https://80-b.box.test"}, "none"},
        {"POST", "same-origin", "cors", {"origin", "null"}, "t"},
        {"GET", "same-site", "no-cors", {"referer", "https://3000-a.box.test/page"}, "t"},
        {"GET", "same-site", "no-cors", {"referer", "https://80-b.box.test/80-a.box.test"}, "none"},
        {"GET", "cross-site", "no-cors", {"accept", "text/html"}, "none"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_string_equal(token_of(cases[i].method,
                                     FIELDS({"cookie", "a=1"}, {"cookie", SECURE_PORT_COOKIE "=t"},
                                            {"sec-fetch-site", cases[i].site},
                                            {"sec-fetch-mode", cases[i].mode}, cases[i].from),
                                     &arena),
                            cases[i].token);
    /* Another sandbox's script can set this one for the whole domain. */
    assert_string_equal(token_of("GET", FIELDS({"cookie", PORT_COOKIE "=t"}), &arena), "none");
}

static const char *listed(const pd_http_header *fields, pd_arena *arena)
{
    const char *text = "";
    for (; fields->name; fields++)
        text = pd_arena_format(arena, "%s%s: %s|", text, fields->name, fields->value);
    return text;
}

static void a_client_cannot_speak_for_the_gateway(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    const pd_http_header *fields =
        FIELDS({"x-forwarded-for", "1"}, {"x_forwarded.for", "1"}, {"forwarded", "for=1"},
               {"connection", "x-hop"}, {"x-hop", "1"}, {"paddock-port-token", "t"},
               {"authorization", "bearer  " TOKEN}, {"x-anything", KEY},
               {"cookie", "paddock-port=t"}, {"cookie", "a=" KEY "; b=1"},
               {"referer", "/?a=" TOKEN}, {"x-access-token", OTHER_TOKEN}, {"forwarded-by", "me"});
    assert_string_equal(
        listed(fields_for_sandbox(fields, &(struct visitor){.by_name = true}, TOKEN, &arena),
               &arena),
        "cookie: b=1|x-access-token: " OTHER_TOKEN "|forwarded-by: me|");
}

static void a_credential_is_found_wherever_it_stands(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    sandbox_record theirs = record_with(OTHER_TOKEN);
    const char *const secrets[] = {KEY, TOKEN, ("pdv_" OTHER_TOKEN),
                                   ("pdu1_ours_1_" OTHER_TOKEN "_k"),
                                   port_token_sign(&theirs, (struct port_claim){80}, &arena)};
    const char *const around[][2] = {{"", ""}, {"e2b_ a=", "&b"}, {"Bearer%20", ""}, {"\"", "\""}};
    for (size_t i = 0; i < PD_COUNT(secrets); i++) {
        for (size_t j = 0; j < PD_COUNT(around); j++)
            assert_true(holds_credential(
                pd_arena_format(&arena, "%s%s%s", around[j][0], secrets[i], around[j][1]), TOKEN));
        const char *login = pd_arena_format(&arena, "me:%s", secrets[i]);
        pd_autofree char *encoded = pd_base64_encode(login, strlen(login));
        assert_true(holds_credential(pd_arena_format(&arena, "basic %s", encoded), TOKEN));
    }
    const char *const others[] = {
        "", "Basic ", "Basic !", "Basic bWU6cHc=", "e2b_12", "pt1_", OTHER_TOKEN};
    for (size_t i = 0; i < PD_COUNT(others); i++)
        assert_false(holds_credential(others[i], TOKEN));
    assert_false(holds_credential("abc", ""));
}

static void a_server_cannot_reach_beyond_its_origin(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    const pd_http_header *fields =
        FIELDS({"set-cookie", "domain=1;DOMAIN = box.test; Path=/;\tdomain=.box.test"},
               {"set-cookie", " __HOST-Paddock-Port =x"}, {"set-cookie", "=paddock-port=x"},
               {"set-cookie", "paddock-ports=1"}, {"clear-site-data", "\"*\""},
               {"x-accel-redirect", "/internal"}, {"alt-svc", "h2=\":1\""},
               {"strict-transport-security", "max-age=0"}, {"transfer-encoding", "chunked"});
    assert_string_equal(
        listed(fields_for_visitor(fields, &(struct visitor){.by_name = true}, &arena), &arena),
        "set-cookie: domain=1; Path=/|set-cookie: paddock-ports=1|");
}

static void visitors_do_not_crowd_the_tenant_out(void **state)
{
    struct stage *stage = *state;
    pd_stream *visitors[STAGE_OPEN_CALLS + 1], *hosts[STAGE_OPEN_CALLS];
    for (size_t i = 0; i < PD_COUNT(visitors); i++) {
        visitors[i] =
            dispatcher_connect_visitor(stage->dispatcher, &(struct credentials){TOKEN, "::1"});
        send_sandbox_id(visitors[i], &pd_method_connect_port, "mine");
        if (i < PD_COUNT(hosts))
            hosts[i] = stage_accept(stage);
    }
    assert_string_equal(stage_outcome(stage, visitors[STAGE_OPEN_CALLS]).reason,
                        PD_REASON_RATE_LIMITED);
    pd_stream *own = stage_ask(stage, &pd_method_read_file, KEY, "mine");
    pd_stream_close(stage_accept(stage), NULL);
    assert_int_equal(stage_outcome(stage, own).code, PD_OK);
    for (size_t i = 0; i < PD_COUNT(hosts); i++) {
        pd_stream_cancel(visitors[i]);
        pd_stream_cancel(hosts[i]);
    }
}

static pd_code admission_of(struct stage *stage, const char *token)
{
    struct visit visit = {{"mine", 80}, token};
    return stage_outcome(stage, dispatcher_admit_visitor(stage->dispatcher, &visit, "::1")).code;
}

static void the_cache_admits_visitors_and_refuses_none(void **state)
{
    struct stage *stage = *state;
    sandbox_record mine = record_with(TOKEN);
    const char *token = port_token_sign(&mine, (struct port_claim){0}, &stage->arena);
    assert_int_equal(admission_of(stage, token), PD_OK);
    assert_int_equal(admission_of(stage, token), PD_OK);
    assert_int_equal(stage->sandbox_lookups, 1);
    assert_int_equal(admission_of(stage, NULL), PD_UNAUTHENTICATED);
    assert_int_equal(stage->sandbox_lookups, 2);
}

static void a_visitor_may_show_the_sandboxs_own_access_token(void **state)
{
    struct stage *stage = *state;
    const struct {
        struct visit visit;
        pd_code code;
    } cases[] = {
        {{{"mine", 80}, "revoked", TOKEN}, PD_OK},
        {{{"mine", 80}, NULL, OTHER_TOKEN}, PD_UNAUTHENTICATED},
        {{{"mine", 80}, NULL, ""}, PD_UNAUTHENTICATED},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_stream *admission = dispatcher_admit_visitor(stage->dispatcher, &cases[i].visit, "::1");
        assert_int_equal(stage_outcome(stage, admission).code, cases[i].code);
    }
}

static void a_closed_port_is_tried_again_before_it_is_reported(void **state)
{
    static const char request[] = "GET / HTTP/1.1\r\nHost: a\r\nE2b-Sandbox-Id: mine\r\n"
                                  "E2b-Sandbox-Port: 80\r\nX-Access-Token: " TOKEN "\r\n\r\n";
    struct stage *stage = *state;
    pd_autoclose int visitor = stage_dial(stage->http);
    assert_int_equal(send(visitor, request, strlen(request), 0), strlen(request));
    char reply[1024] = "";
    int tries = 0;
    while (recv(visitor, reply, sizeof reply - 1, MSG_DONTWAIT) < 0) {
        pd_loop_turn(stage->service.loop);
        if (!stage->relayed)
            continue;
        tries++;
        pd_stream_close(stage_accept(stage),
                        &(pd_error){PD_FAILED_PRECONDITION, PD_REASON_PORT_NOT_OPEN});
    }
    assert_contains(reply, "paddock-reason: PORT_NOT_OPEN");
    assert_int_equal(tries, 9);
}

static void without_a_domain_there_are_no_urls(void **state)
{
    struct stage *stage = *state;
    pd_error status = stage_outcome(stage, stage_ask(stage, &pd_method_get_port_url, KEY, "mine"));
    assert_contains(status.message, "ports.domain");
    status = stage_outcome(stage, stage_ask(stage, &pd_method_get_port_url, KEY, "theirs"));
    assert_int_equal(status.code, PD_NOT_FOUND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_domain_is_read_as_people_write_it),
        cmocka_unit_test(only_a_name_right_below_the_domain_is_a_ports),
        cmocka_unit_test(a_token_holds_until_its_second_and_only_unchanged),
        cmocka_unit_test(a_cookie_serves_navigation_and_the_sandboxs_own_pages),
        cmocka_unit_test(a_client_cannot_speak_for_the_gateway),
        cmocka_unit_test(a_credential_is_found_wherever_it_stands),
        cmocka_unit_test(a_server_cannot_reach_beyond_its_origin),
        stage_test(visitors_do_not_crowd_the_tenant_out),
        stage_test(the_cache_admits_visitors_and_refuses_none),
        stage_test(a_visitor_may_show_the_sandboxs_own_access_token),
        stage_test(a_closed_port_is_tried_again_before_it_is_reported),
        stage_test(without_a_domain_there_are_no_urls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
