/* DNS and UDP through the real proxy. */
#include <arpa/nameser.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/policy/match.h"
#include "services/egress-gateway/base/address.h"
#include "tests/unit/proxy/rig.h"
#include "tests/unit/proxy/samples.h"

static void expect_answer(const char *name, int type, int code, int records)
{
    pd_autobuffer pd_buffer reply = guest_ask(name, type);
    assert_int_equal(reply.data[3] & 0xf, code);
    assert_int_equal(reply.data[7], records);
}

static void only_allowed_names_are_asked_outside_and_only_once(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, RULES("{'hosts': ['a.test', 'gone.test']}"));
    assert_int_equal(guest_lookup("x.b.test"), pd_stand_in_address("x.b.test"));
    expect_answer("x.b.test", ns_t_txt, ns_r_noerror, 0);
    assert_int_equal(guest_lookup("A.Test"), pd_stand_in_address("a.test"));
    assert_int_equal(guest_lookup("a.test"), pd_stand_in_address("a.test"));
    expect_answer("a.test", ns_t_aaaa, ns_r_noerror, 0);
    expect_answer("a.test", 65, ns_r_noerror, 0);
    expect_answer("gone.test", ns_t_a, ns_r_nxdomain, 0);
    assert_int_equal(guest_lookup("localhost"), INADDR_LOOPBACK);
    assert_int_equal(rig_queries(rig, "a.test"), 1);
    assert_int_equal(rig_queries(rig, ""), 2);
    pd_autobuffer pd_buffer text = guest_ask("a.TEST", ns_t_txt);
    assert_non_null(memmem(text.data, text.length, "TEST", 4));
    assert_non_null(memmem(text.data, text.length, "hello", 5));
    rig_expect_log(rig, "VERDICT_DENIED PROTOCOL_DNS x.b.test:53 *allow*x.b.test*");
}

static void an_open_policy_gets_real_and_static_addresses(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, "{'policy': {'defaultAction': 'ACTION_ALLOW'}, 'grant': {'staticHosts':"
                    " {'own.test': '203.0.113.77', 'near.test': '127.0.0.1'}}}");
    assert_string_equal(dotted(guest_lookup("b.test")).text, ADDRESS_B);
    assert_string_equal(dotted(guest_lookup("own.test")).text, "203.0.113.77");
    assert_int_equal(guest_lookup("near.test"), pd_stand_in_address("near.test"));
    assert_int_equal(rig_queries(rig, ""), 1);
}

static void queries_wait_for_the_first_policy_and_share_a_lookup(void **state)
{
    struct rig *rig = rig_of(state);
    pd_autoclose int elsewhere = outside_datagrams(ADDRESS_B, 53);
    pd_autoclose int client = guest_datagrams(ADDRESS_B, 53);
    pd_autobuffer pd_buffer query = sample_query("a.test", ns_t_a);
    pd_buffer_append_text(&query, "smuggled");
    for (int i = 0; i < 5; i++)
        assert_int_equal(write(client, query.data, query.length), query.length);
    rig_configure(rig, "{}");
    assert_false(is_readable(client));
    rig_policy(rig, OPEN_BUT(""));
    for (int i = 0; i < 5; i++)
        hear(client, "\x12\x34\x81\x80\0\x01\0\x01", 8);
    assert_int_equal(rig_queries(rig, ""), 1);
    assert_false(is_readable(elsewhere));
}

static void a_reply_from_the_guest_changes_nothing(void **state)
{
    static const char record[] = "\xc0\x0c\0\x01\0\x01\0\0\x01\0\0\x04\xcb\0\x71\x0b";
    struct rig *rig = rig_of(state);
    rig_policy(rig, RULES("{'hosts': ['a.test'], 'ports': ['22']}"));
    pd_autobuffer pd_buffer forged = sample_query("a.test", ns_t_a);
    forged.data[2] |= 0x80;
    forged.data[7] = 1;
    pd_buffer_append(&forged, record, sizeof record - 1);
    pd_autoclose int sender = guest_datagrams("203.0.113.53", 53);
    assert_int_equal(write(sender, forged.data, forged.length), forged.length);
    pd_autoclose int a = outside_listen(ADDRESS_A, 22), b = outside_listen(ADDRESS_B, 22);
    pd_autoclose int client = guest_connect("a.test", 22), server = take_caller(a);
    assert_false(is_readable(b));
    assert_false(is_readable(sender));
}

static void dns_works_over_tcp(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, RULES("{'hosts': ['a.test']}"));
    pd_autoclose int client = guest_connect("169.254.0.1", 53);
    const char *names[] = {"a.test", "b.test"};
    for (size_t i = 0; i < PD_COUNT(names); i++) {
        pd_autobuffer pd_buffer query = sample_query(names[i], ns_t_a);
        assert_int_equal(write(client, (uint8_t[]){0, (uint8_t)query.length}, 2), 2);
        assert_int_equal(write(client, query.data, query.length), query.length);
    }
    shutdown(client, SHUT_WR);
    for (size_t i = 0; i < PD_COUNT(names); i++) {
        uint8_t reply[2 + 24 + 16];
        uint32_t address = htonl(pd_stand_in_address(names[i]));
        assert_int_equal(recv(client, reply, sizeof reply, MSG_WAITALL), sizeof reply);
        assert_int_equal(reply[1], sizeof reply - 2);
        assert_memory_equal(reply + sizeof reply - 4, &address, 4);
    }
    hear_end(client);
    assert_int_equal(rig_queries(rig, "b.test"), 0);
}

static void a_dead_dns_server_is_named_in_the_log(void **state)
{
    struct rig *rig = rig_of(state);
    rig_configure(rig, "{'resolvers': ['203.0.113.54:5353']}");
    rig_policy(rig, OPEN_BUT(""));
    expect_answer("a.test", ns_t_a, ns_r_servfail, 0);
    rig_expect_log(rig, "VERDICT_FAILED PROTOCOL_DNS a.test:53 *no DNS server*");
    rig_configure(rig, "{'resolvers': ['203.0.113.54:5353', '203.0.113.53']}");
    expect_answer("a.test", ns_t_a, ns_r_noerror, 1);
}

static void expect_refused(int client)
{
    say(client, "no");
    assert_int_equal(read(client, &(char){0}, 1), -1);
    assert_int_equal(errno, ECONNREFUSED);
}

static void udp_flows_by_address_until_the_policy_changes(void **state)
{
    struct rig *rig = rig_of(state);
    rig_policy(rig, RULES("{'cidrs': ['" ADDRESS_A "'], 'protocol': 'PROTOCOL_UDP'},"
                          "{'hosts': ['a.test']}"));
    pd_autoclose int a = outside_datagrams(ADDRESS_A, 443), b = outside_datagrams(ADDRESS_B, 443);
    pd_autoclose int client = guest_datagrams(ADDRESS_A, 443);
    uint8_t large[9001];
    uint64_t seed = 4;
    for (size_t i = 0; i < sizeof large; i++)
        large[i] = (uint8_t)next_random(&seed);
    say(client, "ping");
    struct sockaddr_in peer;
    socklen_t size = sizeof peer;
    assert_int_equal(recvfrom(a, (char[8]){0}, 8, 0, (struct sockaddr *)&peer, &size), 4);
    /* Only the flow's own peer can answer. */
    assert_int_equal(sendto(b, "other", 5, 0, (struct sockaddr *)&peer, size), 5);
    assert_int_equal(sendto(a, large, sizeof large, 0, (struct sockaddr *)&peer, size),
                     sizeof large);
    hear(client, large, sizeof large);

    pd_autoclose int denied = guest_datagrams(ADDRESS_B, 443);
    pd_autoclose int by_name = guest_datagrams("a.test", 443);
    expect_refused(denied);
    expect_refused(by_name);
    rig_policy(rig, RULES(""));
    expect_refused(client);
    assert_false(is_readable(a) || is_readable(b));
    rig_expect_log(rig, "VERDICT_DENIED PROTOCOL_UDP a.test:443 *not carried by name*");
    rig_expect_log(rig, "VERDICT_DENIED PROTOCOL_UDP " ADDRESS_A ":443 * 4/9001 cut off*");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(only_allowed_names_are_asked_outside_and_only_once),
        rig_test(an_open_policy_gets_real_and_static_addresses),
        rig_test(queries_wait_for_the_first_policy_and_share_a_lookup),
        rig_test(a_reply_from_the_guest_changes_nothing),
        rig_test(dns_works_over_tcp),
        rig_test(a_dead_dns_server_is_named_in_the_log),
        rig_test(udp_flows_by_address_until_the_policy_changes),
    };
    return cmocka_run_group_tests(tests, world_make, NULL);
}
