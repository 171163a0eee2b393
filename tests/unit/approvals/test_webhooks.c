/* Webhooks' secrets, their queue, and the courier. */
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "services/governor/webhooks/courier.h"
#include "services/governor/webhooks/signature.h"
#include "services/governor/webhooks/table.h"
#include "tests/unit/approvals/office.h"

static void a_webhooks_secret_is_given_only_to_the_call_that_made_it(void **state)
{
    (void)state;
    const char *first = set_webhook("chat", "https://a.test/", false, "key");
    assert_contains(first, "whsec_");
    assert_string_equal(set_webhook("chat", "https://a.test/", false, "key"), first);
    assert_string_equal(set_webhook("chat", "https://b.test/", false, ""), "");
    const char *second = set_webhook("chat", "https://b.test/", true, "");
    assert_contains(second, "whsec_");
    assert_string_not_equal(second, first);

    static char *const bad[] = {"a.test", "ftp://a.test/", "https://me:x@a.test/", "https://a\n/"};
    for (size_t i = 0; i < PD_COUNT(bad); i++)
        assert_null(set_webhook("bad", bad[i], false, ""));
    for (int i = 1; i <= 8; i++)
        assert_int_equal(!set_webhook(TEXT("n%d", i), "https://a.test/", false, ""), i == 8);
}

static struct delivery take(int64_t now_us)
{
    struct delivery due;
    assert_ok(webhooks_take(desk.db, now_us, now_us + DAY_US, &due, &around->arena, &status),
              &status);
    if (due.id)
        assert_ok(webhooks_open(desk.keys, &due, &around->arena, &status), &status);
    return due;
}

static void a_tenant_has_one_delivery_at_a_time_and_failures_wait(void **state)
{
    (void)state;
    set_webhook("chat", "https://a.test/", false, "");
    opened(opening("box"));
    int64_t now_us = pd_wall_us();
    struct delivery test = take(now_us);
    assert_contains(test.payload, "\"type\":\"webhook.test\"");
    assert_null(take(now_us).id);
    assert_ok(webhooks_settle(desk.db, &test, "no", now_us, now_us + 5, &status), &status);
    struct delivery asked = take(now_us);
    assert_contains(asked.payload, "\"bodyStart\":\"YWFh\"");
    assert_ok(webhooks_settle(desk.db, &asked, "", now_us, 0, &status), &status);
    assert_null(take(now_us + 4).id);
    assert_string_equal(take(now_us + 5).id, test.id);
}

static int listen_on_loopback(int *port)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address) + listen(fd, 8), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    *port = ntohs(address.sin_port);
    return fd;
}

static bool has_caller(int listener)
{
    return poll(&(struct pollfd){listener, POLLIN}, 1, 0) == 1;
}

/* Plays the receiver of one test message, and returns the request. */
static const char *receive(int listener, const char *response)
{
    while (!has_caller(listener))
        peers_turn(around);
    pd_autoclose int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    char *text = pd_arena_alloc(&around->arena, 4096);
    while (!strstr(text, "}}"))
        assert_true(read(fd, text + strlen(text), 4095 - strlen(text)) > 0);
    assert_ok(pd_write_all(fd, response, strlen(response), &status), &status);
    return text;
}

static const char *header_in(const char *request, const char *name)
{
    const char *line = strstr(request, TEXT("\r\n%s: ", name));
    assert_non_null(line);
    const char *value = strchr(line, ' ') + 1;
    return pd_arena_copy(&around->arena, value, strcspn(value, "\r"));
}

static void await_number(const char *sql, int64_t wanted)
{
    while (query_number(desk.db, sql) != wanted)
        peers_turn(around);
}

static void a_message_is_signed_needs_a_grant_and_is_tried_until_it_is_taken(void **state)
{
    (void)state;
    int port;
    pd_autoclose int listener = listen_on_loopback(&port);
    const char *secret = set_webhook("chat", TEXT("http://127.0.0.1:%d/hook", port), false, "");
    static const pd_web_settings settings;
    pd_auto(pd_web) pd_web *web = pd_web_new(&settings, &status);
    pd_auto(pd_rpc_channel) pd_rpc_channel *scheduler = peers_connect(around, "governor");
    courier *deliveries = courier_start(desk.db, desk.keys, web, scheduler);
    await_number("SELECT count(*) FROM webhooks WHERE failure LIKE '%closed range%'", 1);
    assert_false(has_caller(listener));

    loopback_is_granted = true;
    const char *first = receive(listener, "HTTP/1.1 307 Moved\r\nLocation: /other\r\n\r\n");
    await_number("SELECT count(*) FROM webhooks WHERE failure LIKE '%status 307'", 1);
    pd_db_run(desk.db, PD_SQL_PLAIN("UPDATE webhook_messages SET due_time = 'epoch'"), NULL, NULL,
              NULL);
    courier_hurry(deliveries);
    const char *second = receive(listener, "HTTP/1.1 100 Go on\r\n\r\nHTTP/1.1 204 Fine\r\n\r\n");
    await_number("SELECT count(*) FROM webhook_messages", 0);
    courier_stop(deliveries);

    const char *id = header_in(first, "webhook-id");
    assert_contains(second, "POST /hook HTTP/1.1\r\n");
    assert_string_equal(header_in(second, "webhook-id"), id);
    assert_string_equal(header_in(second, "webhook-signature"),
                        webhook_sign(secret, id,
                                     strtoll(header_in(second, "webhook-timestamp"), NULL, 10),
                                     strstr(second, "\r\n\r\n") + 4, &around->arena, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        tenant_test(a_webhooks_secret_is_given_only_to_the_call_that_made_it),
        tenant_test(a_tenant_has_one_delivery_at_a_time_and_failures_wait),
        tenant_test(a_message_is_signed_needs_a_grant_and_is_tried_until_it_is_taken),
    };
    return cmocka_run_group_tests(tests, office_setup, office_teardown);
}
