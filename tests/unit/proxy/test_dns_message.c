/* Queries and replies, with c-ares as the other side. */
#include <stdlib.h>

#include "services/egress-gateway/base/address.h"
#include "services/egress-gateway/base/name_servers.h"
#include "services/egress-gateway/proxy/dns_message.h"
#include "tests/unit/proxy/samples.h"

enum { UDP_LIMIT = 512 };

static int parse(const char *name, int type, dns_query *query)
{
    pd_autobuffer pd_buffer message = sample_query(name, type);
    return dns_query_parse(message.data, message.length, query);
}

static void a_reply_echoes_the_question_as_it_was_spelt(void **state)
{
    (void)state;
    dns_query query;
    assert_int_equal(parse("Api.EXAMPLE.test", ns_t_a, &query), ns_r_noerror);
    assert_string_equal(query.name, "api.example.test");
    pd_autobuffer pd_buffer reply = {0};
    dns_reply_write(&query, ns_r_noerror, (uint32_t[]){0xcb007101, 0xcb007102}, 2, 30, UDP_LIMIT,
                    &reply);
    assert_memory_equal(reply.data, "\x12\x34\x81\x80", 4);
    assert_non_null(memmem(reply.data, reply.length, "EXAMPLE", 7));
    struct ares_addrttl records[4];
    int count = PD_COUNT(records);
    assert_int_equal(ares_parse_a_reply(reply.data, (int)reply.length, NULL, records, &count), 0);
    assert_int_equal(count, 2);
    assert_int_equal(ntohl(records[1].ipaddr.s_addr), 0xcb007102);
    assert_int_equal(records[1].ttl, 30);
}

static void what_is_no_plain_query_is_refused_or_ignored(void **state)
{
    (void)state;
    static const struct {
        size_t at;
        uint8_t byte;
        int code;
    } cases[] = {
        {2, 0x81, DNS_IGNORE},    /* a reply */
        {2, 0x28, ns_r_notimpl},  /* an update */
        {5, 2, ns_r_formerr},     /* two questions */
        {12, 0xc0, ns_r_formerr}, /* a pointer */
        {21, ns_t_axfr, ns_r_notimpl}, {21, ns_t_any, ns_r_notimpl}, {23, ns_c_chaos, ns_r_notimpl},
    };
    dns_query query;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_autobuffer pd_buffer message = sample_query("a.test", ns_t_a);
        message.data[cases[i].at] = cases[i].byte;
        assert_int_equal(dns_query_parse(message.data, message.length, &query), cases[i].code);
    }
    assert_int_equal(dns_query_parse((const uint8_t *)"short", 5, &query), DNS_IGNORE);
}

static void a_label_cannot_pass_for_two(void **state)
{
    (void)state;
    dns_query query;
    assert_int_equal(parse(".", ns_t_a, &query), ns_r_noerror);
    assert_string_equal(query.name, "");
    /* Newer releases of c-ares refuse to write such names, so the label is changed afterwards. */
    for (const char *odd = ". "; *odd; odd++) {
        pd_autobuffer pd_buffer message = sample_query("x-a.test", ns_t_a);
        message.data[NS_HFIXEDSZ + 2] = (uint8_t)*odd;
        assert_int_equal(dns_query_parse(message.data, message.length, &query), ns_r_noerror);
        assert_string_equal(query.name, "");
    }
}

static void the_longest_name_leaves_room_for_most_addresses(void **state)
{
    (void)state;
    char name[PD_HOST_SIZE] = "";
    for (size_t i = 0; i < sizeof name - 1; i++)
        name[i] = i % 64 == 63 ? '.' : 'a';
    dns_query query;
    assert_int_equal(parse(name, ns_t_a, &query), ns_r_noerror);
    assert_string_equal(query.name, name);
    pd_autobuffer pd_buffer reply = {0};
    dns_reply_write(&query, ns_r_noerror, (uint32_t[16]){0}, 16, 1, UDP_LIMIT, &reply);
    assert_in_range(reply.length, UDP_LIMIT - 15, UDP_LIMIT);
    assert_int_equal(reply.data[7], 15);
}

static void a_reply_is_passed_on_whole_or_marked_as_truncated(void **state)
{
    (void)state;
    dns_query ours, theirs, other;
    parse("a.test", ns_t_a, &ours);
    parse("A.TEST", ns_t_a, &theirs);
    parse("b.test", ns_t_a, &other);
    theirs.id = 7;
    pd_autobuffer pd_buffer large = {0}, whole = {0}, cut = {0}, wrong = {0};
    dns_reply_write(&ours, ns_r_noerror, (uint32_t[40]){0}, 40, 1, UINT16_MAX, &large);

    dns_reply_pass_on(&theirs, large.data, large.length, UINT16_MAX, &whole);
    assert_int_equal(whole.length, large.length);
    assert_memory_equal(whole.data,
                        "\0\x07\x81\x80\0\x01\0\x28\0\0\0\0\x01"
                        "A\x04TEST",
                        19);
    dns_reply_pass_on(&theirs, large.data, large.length, UDP_LIMIT, &cut);
    assert_memory_equal(cut.data, "\0\x07\x83\x80\0\x01\0\0", 8);
    dns_reply_pass_on(&other, large.data, large.length, UINT16_MAX, &wrong);
    assert_int_equal(wrong.data[3] & 0xf, ns_r_servfail);
}

static void a_damaged_query_is_read_as_c_ares_reads_it(void **state)
{
    (void)state;
    pd_autobuffer pd_buffer original = sample_query("www.api.example.test", ns_t_a);
    size_t compared = 0, length;
    uint64_t seed = 3;
    for (int i = 0; i < 30000; i++) {
        pd_autofree uint8_t *mutant = sample_mutant(&original, &seed, &length);
        dns_query query;
        int code = dns_query_parse(mutant, length, &query);
        if (code == DNS_IGNORE)
            continue;
        pd_autobuffer pd_buffer reply = {0};
        dns_reply_write(&query, code, NULL, 0, 0, UDP_LIMIT, &reply);
        assert_in_range(reply.length, NS_HFIXEDSZ, length);
        if (code != ns_r_noerror || !*query.name)
            continue;
        char *name;
        assert_int_equal(
            ares_expand_name(mutant + NS_HFIXEDSZ, mutant, (int)length, &name, &(long){0}), 0);
        assert_int_equal(strcasecmp(name, query.name), 0);
        ares_free_string(name);
        compared++;
    }
    assert_true(compared > 3000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reply_echoes_the_question_as_it_was_spelt),
        cmocka_unit_test(what_is_no_plain_query_is_refused_or_ignored),
        cmocka_unit_test(a_label_cannot_pass_for_two),
        cmocka_unit_test(the_longest_name_leaves_room_for_most_addresses),
        cmocka_unit_test(a_reply_is_passed_on_whole_or_marked_as_truncated),
        cmocka_unit_test(a_damaged_query_is_read_as_c_ares_reads_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
