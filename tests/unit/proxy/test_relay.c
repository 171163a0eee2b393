/* Connections that the real proxy does not open up. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/policy/match.h"
#include "services/egress-gateway/base/address.h"
#include "tests/unit/proxy/rig.h"
#include "tests/unit/proxy/samples.h"

#define TCP_RULE(hosts) "{'hosts': [" hosts "], 'ports': ['7000'], 'protocol': 'PROTOCOL_TCP'}"

struct call {
    int client;
    int server;
};

static void hang_up(struct call *call)
{
    pd_close(&call->client);
    pd_close(&call->server);
}
#define autocall pd_cleanup(hang_up) struct call

static struct call open_call(const char *to, int listener)
{
    struct call call = {guest_connect(to, 7000)};
    say(call.client, "hello");
    call.server = take_caller(listener);
    hear_text(call.server, "hello");
    return call;
}

static void say_hello(int fd, const pd_buffer *hello)
{
    assert_int_equal(write(fd, hello->data, hello->length), hello->length);
}

static void either_side_may_end_first_or_speak_first(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, RULES(TCP_RULE("'*.wild.test'")));
    pd_autoclose int listener = outside_listen(ADDRESS_A, 7000);
    autocall first = open_call("db.wild.test", listener);
    shutdown(first.client, SHUT_WR);
    hear_end(first.server);
    say(first.server, "goodbye");
    pd_close(&first.server);
    hear_text(first.client, "goodbye");
    hear_end(first.client);

    autocall second = {guest_connect("mail.wild.test", 7000), take_caller(listener)};
    say(second.server, "220 ready");
    shutdown(second.server, SHUT_WR);
    hear_text(second.client, "220 ready");
    hear_end(second.client);
    say(second.client, "QUIT");
    hear_text(second.server, "QUIT");
    rig_expect_log(rig, "VERDICT_ALLOWED PROTOCOL_TCP db.wild.test:7000 " ADDRESS_A " 5/7 ");
}

static void a_reset_is_passed_on_after_the_last_words(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, OPEN_BUT(""));
    pd_autoclose int listener = outside_listen(ADDRESS_A, 7000);
    autocall call = open_call(ADDRESS_A, listener);
    say(call.server, "too large");
    setsockopt(call.server, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    pd_close(&call.server);
    hear_text(call.client, "too large");
    hear_reset(call.client);
    pd_autoclose int nobody_home = guest_connect(ADDRESS_B, 7000);
    hear_reset(nobody_home);
    rig_expect_log(rig, "VERDICT_FAILED * " ADDRESS_B ":7000 *Connection refused");
}

static void fill(uint8_t *block, size_t size, size_t offset)
{
    for (size_t i = 0; i < size; i++)
        block[i] = (uint8_t)((offset + i) % 251);
}

/* Sends until nothing more is taken for a while, or `most` has been. */
static size_t stuff(int fd, size_t most)
{
    uint8_t block[32768];
    size_t sent = 0;
    while (sent < most && poll(&(struct pollfd){fd, POLLOUT}, 1, 300) > 0) {
        fill(block, sizeof block, sent);
        sent += (size_t)send(fd, block, PD_MIN(sizeof block, most - sent), MSG_DONTWAIT);
    }
    return sent;
}

static void hear_stuff(int fd, size_t total)
{
    uint8_t block[32768];
    for (size_t at = 0; at < total; at += sizeof block) {
        fill(block, sizeof block, at);
        hear(fd, block, PD_MIN(sizeof block, total - at));
    }
}

static void a_slow_reader_holds_the_sender_back_and_loses_nothing(void **state)
{
    const size_t more_than_kernels_hold = 128 * PD_MIB;
    struct rig *rig = rig_of(state);
    rig_policy(rig, OPEN_BUT(""));
    pd_autoclose int listener = outside_listen(ADDRESS_A, 7000);
    autocall call = open_call(ADDRESS_A, listener);
    size_t down = stuff(call.server, more_than_kernels_hold);
    size_t up = stuff(call.client, more_than_kernels_hold);
    assert_true(down < more_than_kernels_hold && up < more_than_kernels_hold);
    shutdown(call.server, SHUT_WR);
    shutdown(call.client, SHUT_WR);
    hear_stuff(call.client, down);
    hear_end(call.client);
    hear_stuff(call.server, up);
    hear_end(call.server);
}

static void closed_and_dead_addresses_are_passed_over(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, RULES(TCP_RULE("'many.test', 'inner.test'")));
    pd_autoclose int inner = outside_listen(ADDRESS_CLOSED, 7000);
    pd_autoclose int listener = outside_listen(ADDRESS_A, 7000);
    autocall call = open_call("many.test", listener);
    pd_autoclose int client = guest_connect("inner.test", 7000);
    say(client, "hello");
    hear_reset(client);
    pd_autoclose int web = guest_connect("inner.test", 7000);
    say(web, "GET / HTTP/1.1\r\nHost: inner.test:7000\r\n\r\n");
    hear_until(web, " 403 ");
    assert_false(is_readable(inner));

    rig_policy(rig, "{'policy': {'rules': [" TCP_RULE(
                        "'inner.test'") "]},"
                                        " 'grant': {'openRanges': [{'cidr': '10.9.0.0/24'}]}}");
    autocall granted = open_call("inner.test", inner);
}

static void pinned_tls_passes_unopened_to_its_own_name_only(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, RULES("{'hosts': ['a.test'], 'protocol': 'PROTOCOL_TLS'}"));
    pd_autoclose int a = outside_listen(ADDRESS_A, 443), b = outside_listen(ADDRESS_B, 443);
    pd_autobuffer pd_buffer hello = sample_hello("a.test", "\x04imap");
    pd_autobuffer pd_buffer other = sample_hello("b.test", "\x04imap");
    autocall call = {guest_connect("a.test", 443), -1};
    say_hello(call.client, &hello);
    call.server = take_caller(a);
    hear(call.server, hello.data, hello.length);

    pd_autoclose int fronted = guest_connect("a.test", 443);
    pd_autoclose int misdirected = guest_connect(ADDRESS_B, 443);
    say_hello(fronted, &other);
    say_hello(misdirected, &hello);
    hear_reset(fronted);
    hear_reset(misdirected);
    assert_false(is_readable(a) || is_readable(b));
    rig_expect_log(rig, "VERDICT_DENIED PROTOCOL_TLS a.test:443 *is not an address of a.test*");
}

static void waiting_does_not_get_a_denied_name_past(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, OPEN_BUT("{'action': 'ACTION_DENY', 'hosts': ['bad.test']}"));
    pd_autoclose int listener = outside_listen(ADDRESS_A, 7000);
    autocall call = {guest_connect(ADDRESS_A, 7000), take_caller(listener)};
    say(call.client, "GET / HTTP/1.1\r\nHo");
    rig_update(rig, NULL, 60000);
    say(call.client, "st: bad.test:7000\r\n\r\n");
    hear_until(call.client, " 403 ");
    hear_reset(call.server);
}

static void a_change_cuts_what_it_forbids_and_nothing_else(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, OPEN_BUT(""));
    pd_autoclose int a = outside_listen(ADDRESS_A, 7000), b = outside_listen(ADDRESS_B, 7000);
    pd_autobuffer pd_buffer hello = sample_hello("bad.test", NULL);
    autocall kept = open_call(ADDRESS_A, a), looked_up = open_call("b.test", b);
    autocall named = {guest_connect(ADDRESS_A, 7000), take_caller(a)};
    say_hello(named.client, &hello);
    hear(named.server, hello.data, hello.length);

    rig_policy(rig, OPEN_BUT("{'action': 'ACTION_DENY', 'hosts': ['b.test', 'bad.test']}"));
    const int cut[] = {looked_up.client, looked_up.server, named.client, named.server};
    for (size_t i = 0; i < PD_COUNT(cut); i++)
        hear_reset(cut[i]);
    say(kept.client, "still");
    hear_text(kept.server, "still");
    rig_configure(rig, "{'closedRanges': ['" ADDRESS_A "']}");
    hear_reset(kept.server);
    rig_expect_log(rig, "VERDICT_DENIED PROTOCOL_TLS bad.test:7000 *cut off by a change*");
}

static void nothing_passes_without_a_lease_or_a_usable_policy(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, OPEN_BUT(""));
    pd_autoclose int listener = outside_listen(ADDRESS_A, 7000);
    autocall call = open_call(ADDRESS_A, listener);
    rig_update(rig, NULL, 50);
    hear_reset(call.client);
    hear_reset(call.server);
    pd_autoclose int late = guest_connect(ADDRESS_A, 7000);
    hear_reset(late);
    pd_autobuffer pd_buffer reply = guest_ask("a.test", 1);
    assert_int_equal(rig_queries(rig, ""), 0);
    assert_false(is_readable(listener));
    rig_expect_log(rig, "VERDICT_FAILED PROTOCOL_TCP * 5/0 *no current policy*");

    rig_update(rig, NULL, 60000);
    autocall renewed = open_call(ADDRESS_A, listener);
    rig_policy(rig, RULES("{'cidrs': ['nonsense']}"));
    hear_reset(renewed.server);
    rig_update(rig, NULL, 60000);
    pd_autoclose int after = guest_connect(ADDRESS_A, 7000);
    hear_reset(after);
    assert_false(is_readable(listener));
}

static void a_stand_in_outlasts_the_attachment_that_gave_it(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, RULES(TCP_RULE("'a.test'")));
    pd_autoclose int listener = outside_listen(ADDRESS_A, 7000);
    autocall call = open_call("a.test", listener);
    rig_detach(rig);
    hear_reset(call.server);
    rig_expect_log(rig, "VERDICT_ALLOWED PROTOCOL_TCP a.test:7000 * 5/0 ");
    rig_attach(rig);
    rig_policy(rig, RULES(TCP_RULE("'a.test'")));
    autocall again = open_call(dotted(pd_stand_in_address("a.test")).text, listener);
}

static void limits_hold_and_places_come_back(void **state)
{
    struct rig *rig = rig_of(state);
    rig_configure(rig, "{'defaultLimits': {'connections': 1, 'bytesPerSecond': 20000}}");
    rig_policy(rig, "{'policy': {'defaultAction': 'ACTION_ALLOW'},"
                    " 'grant': {'limits': {'connections': 2}}}");
    pd_autoclose int listener = outside_listen(ADDRESS_A, 7000);
    autocall one = open_call(ADDRESS_A, listener), two = open_call(ADDRESS_A, listener);
    pd_autoclose int three = guest_connect(ADDRESS_A, 7000);
    hear_reset(three);
    hang_up(&two);
    rig_expect_log(rig, "VERDICT_ALLOWED * 5/0 ");
    rig_expect_log(rig, "VERDICT_FAILED *limit of 2 open connections*");
    autocall four = open_call(ADDRESS_A, listener);

    /* A second's burst, and half a second's worth. A slow machine only takes longer. */
    int64_t began_ms = pd_monotonic_ms();
    hear_stuff(one.client, stuff(one.server, 32000));
    assert_true(pd_monotonic_ms() - began_ms >= 500);
    began_ms = pd_monotonic_ms();
    hear_stuff(one.server, stuff(one.client, 32000));
    assert_true(pd_monotonic_ms() - began_ms >= 500);
}

static void openings_beyond_the_rate_wait_their_turn(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, "{'grant': {'limits': {'connectionsPerSecond': 20}}}");
    int64_t began_ms = pd_monotonic_ms();
    for (int i = 0; i < 17; i++) {
        pd_autoclose int client = guest_connect("denied.test", 22);
        hear_reset(client);
    }
    assert_true(pd_monotonic_ms() - began_ms >= 500);
}

static void an_upstream_proxy_is_asked_for_the_address_that_was_judged(void **state)
{
    struct rig *rig = rig_of(state);
    rig_configure(rig, "{'upstreamProxy': 'http://me:made-up@inner.test:3128',"
                       " 'upstreamProxyExceptions': ['b.test']}");
    rig_policy(rig, RULES(TCP_RULE("'a.test', 'b.test'")));
    pd_autoclose int company = outside_listen(ADDRESS_CLOSED, 3128);
    autocall call = {guest_connect("a.test", 7000), take_caller(company)};
    hear_text(call.server, "CONNECT " ADDRESS_A ":7000 HTTP/1.1\r\nHost: " ADDRESS_A ":7000\r\n"
                           "Proxy-Authorization: Basic bWU6bWFkZS11cA==\r\n\r\n");
    say(call.server, "HTTP/1.0 200 OK\r\nVia: x\r\n\r\nbanner");
    hear_text(call.client, "banner");

    autocall refused = {guest_connect("a.test", 7000), take_caller(company)};
    say(refused.server, "HTTP/1.1 407 Who\r\n\r\n");
    hear_reset(refused.client);
    rig_expect_log(rig, "VERDICT_FAILED *upstream proxy answered 407*");
    pd_autoclose int b = outside_listen(ADDRESS_B, 7000);
    autocall direct = open_call("b.test", b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(either_side_may_end_first_or_speak_first),
        rig_test(a_reset_is_passed_on_after_the_last_words),
        rig_test(a_slow_reader_holds_the_sender_back_and_loses_nothing),
        rig_test(closed_and_dead_addresses_are_passed_over),
        rig_test(pinned_tls_passes_unopened_to_its_own_name_only),
        rig_test(waiting_does_not_get_a_denied_name_past),
        rig_test(a_change_cuts_what_it_forbids_and_nothing_else),
        rig_test(nothing_passes_without_a_lease_or_a_usable_policy),
        rig_test(a_stand_in_outlasts_the_attachment_that_gave_it),
        rig_test(limits_hold_and_places_come_back),
        rig_test(openings_beyond_the_rate_wait_their_turn),
        rig_test(an_upstream_proxy_is_asked_for_the_address_that_was_judged),
    };
    return cmocka_run_group_tests(tests, world_make, NULL);
}
