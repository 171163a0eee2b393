/* A budget on what the real proxy relays, looks up and sends as datagrams. */
#include <unistd.h>

#include "services/egress-gateway/base/address.h"
#include "tests/unit/proxy/rig.h"

#define OPEN_WITH(budget) "{'policy': {'defaultAction': 'ACTION_ALLOW'}, 'budget': {" budget "}}"

/* How many bytes come before the connection ends or is reset. */
static size_t count_rest(int fd)
{
    size_t total = 0;
    for (ssize_t size; (size = read(fd, (char[4096]){0}, 4096)) > 0;)
        total += (size_t)size;
    return total;
}

static void a_relayed_connection_is_one_request(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, OPEN_WITH("'requests': 2"));
    pd_autoclose int listener = outside_listen(ADDRESS_A, 80);
    for (int i = 0; i < 2; i++) {
        pd_autoclose int client = guest_connect("a.test", 80);
        pd_autoclose int server = take_caller(listener);
        say(client, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n");
        hear_until(server, "\r\n\r\n");
    }
    pd_autoclose int web = guest_connect("a.test", 80);
    say(web, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n");
    hear_text(web, "HTTP/1.1 429");
    hear_until(web, "the budget of 2 requests");
    pd_autoclose int raw = guest_connect(ADDRESS_A, 80);
    say(raw, "\x01\x02");
    hear_reset(raw);
    pd_autoclose int silent = guest_connect(ADDRESS_A, 22);
    hear_reset(silent);
    rig_expect_log(rig, "VERDICT_FAILED PROTOCOL_TCP *:22  0/0 the budget of 2 requests*");
    assert_false(is_readable(listener));
}

static void not_one_byte_more_is_sent(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, OPEN_WITH("'sentBytes': 10000"));
    pd_autoclose int listener = outside_listen(ADDRESS_A, 7000);
    pd_autoclose int client = guest_connect(ADDRESS_A, 7000);
    pd_autoclose int server = take_caller(listener);
    static const char zeros[10000];
    assert_int_equal(write(client, zeros, sizeof zeros), sizeof zeros);
    hear(server, zeros, sizeof zeros);
    say(server, "still open");
    hear_text(client, "still open");
    say(client, "!");
    hear_reset(client);
    assert_int_equal(count_rest(server), 0);
    rig_expect_log(rig, "VERDICT_FAILED PROTOCOL_TCP * the budget of 10000 sent bytes*");
}

static void a_limit_that_is_set_later_holds_for_what_is_open(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, OPEN_WITH(""));
    pd_autoclose int listener = outside_listen(ADDRESS_A, 7000);
    pd_autoclose int client = guest_connect(ADDRESS_A, 7000);
    say(client, "\x01");
    pd_autoclose int server = take_caller(listener);
    hear_text(server, "\x01");
    say(server, "free");
    hear_text(client, "free");
    rig_policy(rig, OPEN_WITH("'receivedBytes': 4"));
    say(server, "paid");
    hear_text(client, "paid");
    say(server, "!");
    assert_int_equal(count_rest(client), 0);
    rig_expect_log(rig, "VERDICT_FAILED PROTOCOL_TCP * 1/8 the budget of 4 received bytes*");
}

static void names_that_are_looked_up_count_as_sent(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, OPEN_WITH("'sentBytes': 20"));
    uint32_t real;
    address_parse(ADDRESS_A, &real);
    assert_int_equal(guest_lookup("first.wild.test"), real);
    assert_int_not_equal(guest_lookup("second.wild.test"), real);
    assert_int_equal(rig_queries(rig, "second"), 0);
    rig_expect_log(rig, "VERDICT_FAILED PROTOCOL_DNS second.wild.test:53 *20 sent bytes*");
}

static void datagrams_are_paid_for_each_way(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, OPEN_WITH("'requests': 1, 'sentBytes': 100, 'receivedBytes': 6"));
    pd_autoclose int server = outside_datagrams(ADDRESS_A, 7000);
    pd_autoclose int client = guest_datagrams(ADDRESS_A, 7000);
    struct sockaddr_in peer;
    socklen_t size = sizeof peer;
    for (int i = 0; i < 2; i++) {
        say(client, "ping");
        assert_int_equal(recvfrom(server, (char[8]){0}, 8, 0, (struct sockaddr *)&peer, &size), 4);
        assert_int_equal(sendto(server, "pong", 4, 0, (struct sockaddr *)&peer, size), 4);
        if (i == 0)
            hear_text(client, "pong");
    }
    rig_expect_log(rig, "VERDICT_FAILED PROTOCOL_UDP * 8/4 the budget of 6 received bytes*");
    say(client, "ping");
    rig_expect_log(rig, "VERDICT_FAILED PROTOCOL_UDP * 0/0 the budget of 1 request,*");
    assert_false(is_readable(server));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_relayed_connection_is_one_request),
        rig_test(not_one_byte_more_is_sent),
        rig_test(a_limit_that_is_set_later_holds_for_what_is_open),
        rig_test(names_that_are_looked_up_count_as_sent),
        rig_test(datagrams_are_paid_for_each_way),
    };
    return cmocka_run_group_tests(tests, world_make, NULL);
}
