/* A guest's query, and after "%%" a server's reply. The C library's resolver must read the same
 * name in the query, and be able to read what we answer. */
#include <resolv.h>

#include "services/egress-gateway/proxy/dns_message.h"
#include "tests/fuzz/support/fuzz.h"

static void compare_names(fuzz_bytes message, const dns_query *query)
{
    char theirs[NS_MAXDNAME];
    require(dn_expand(message.data, message.data + message.length, message.data + NS_HFIXEDSZ,
                      theirs, sizeof theirs) > 0);
    require(strcasecmp(theirs, query->name) == 0);
}

static void check_own_reply(const dns_query *query, int code)
{
    static const uint32_t addresses[40] = {1, 2, 3};
    pd_autobuffer pd_buffer reply = {0};
    size_t count = code == ns_r_noerror ? 1 + query->id % PD_COUNT(addresses) : 0;
    dns_reply_write(query, code, addresses, count, 60, NS_PACKETSZ, &reply);
    ns_msg parsed;
    ns_rr record;
    require(reply.length <= NS_PACKETSZ);
    require(ns_initparse(reply.data, (int)reply.length, &parsed) == 0);
    require(ns_msg_id(parsed) == query->id && ns_msg_getflag(parsed, ns_f_rcode) == code);
    require(count == 0 || ns_parserr(&parsed, ns_s_an, 0, &record) == 0);
    /* Or two proxies could be set answering each other. */
    require(dns_query_parse(reply.data, reply.length, &(dns_query){0}) == DNS_IGNORE);
}

static void check_passed_reply(const dns_query *query, fuzz_bytes given)
{
    pd_autobuffer pd_buffer theirs = fuzz_buffer(given), reply = {0};
    dns_reply_pass_on(query, theirs.data, theirs.length, NS_PACKETSZ, &reply);
    require(reply.length <= NS_PACKETSZ && reply.length >= NS_HFIXEDSZ + query->question_size);
    require(ns_get16(reply.data) == query->id);
    require(memcmp(reply.data + NS_HFIXEDSZ, query->question, query->question_size) == 0);
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    pd_autobuffer pd_buffer message = fuzz_buffer(fuzz_part(&input));
    dns_query query;
    int code = dns_query_parse(message.data, message.length, &query);
    if (code == DNS_IGNORE)
        return false;
    check_own_reply(&query, code);
    if (code != ns_r_noerror)
        return false;
    if (*query.name)
        compare_names(fuzz_view(&message), &query);
    check_passed_reply(&query, input);
    return *query.name;
}

FUZZ_PART("dns", fuzz_one)
