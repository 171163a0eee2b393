/* Which records count as a sandbox's effects. */
#include "common/json/json.h"
#include "common/message/message.h"
#include "services/governor/effects/tally.h"
#include "tests/unit/quotes.h"
#include "tests/unit/unit.h"

/* Times are seconds, and the snapshot is from second 10. */
#define AT(second) "'1970-01-01T00:00:" #second "Z'"
#define TRAFFIC(began, ended, outcome, fields)                                                     \
    "{'arriveTime':" AT(59) ",'event':{'kind':'AUDIT_KIND_EGRESS','time':" AT(                     \
        began) ","                                                                                 \
               "'outcome':'" outcome "','egress':{'endTime':" AT(ended) "," fields "}}}"
#define HTTP(method, rest)                                                                         \
    "'protocol':'PROTOCOL_HTTP','host':'a.test','port':443,'method':'" method "'," rest
#define SENT "'verdict':'VERDICT_ALLOWED','sentBytes':10,'count':1"
#define TOOL(arrived, outcome, name)                                                               \
    "{'arriveTime':" AT(arrived) ",'event':{'kind':'AUDIT_KIND_TOOL','action':'called','time'"     \
                                 ":" AT(05) ",'outcome':'" outcome "','requestId':'" name #arrived \
                                            "','secrets':['K'],'details':{'server':'git','tool':"  \
                                            "'" name "'}}}"

static pd_arena arena;
static struct tally tally;

static void add(const char *record)
{
    tally_add(&tally, quoted_message(&paddock__v1__audit_record__descriptor, record, &arena));
}

static Paddock__V1__Effects *expect(const char *lines)
{
    Paddock__V1__Effects *effects = tally_finish(&tally);
    pd_autobuffer pd_buffer text = {0};
    for (size_t i = 0; i < effects->n_effects; i++) {
        const Paddock__V1__Effect *each = effects->effects[i];
        pd_buffer_printf(&text, "%s x%d %dB%s\n", each->target, (int)each->count,
                         (int)each->sent_bytes, each->read_only ? " reads" : "");
    }
    assert_string_equal(pd_buffer_text(&text), lines);
    return effects;
}

static void what_was_under_way_at_the_snapshot_counts_and_reads_come_last(void **state)
{
    (void)state;
    add(TRAFFIC(01, 09, "allowed", HTTP("POST", "'path':'/before'," SENT)));
    add(TRAFFIC(02, 11, "allowed", HTTP("GET", "'path':'/page'," SENT)));
    add(TRAFFIC(30, 31, "allowed", HTTP("POST", "'path':'/push'," SENT)));
    add(TRAFFIC(20, 21, "allowed", HTTP("POST", "'path':'/push'," SENT)));
    add(TRAFFIC(25, 26, "allowed", HTTP("GET", "'path':'/socket','status':101," SENT)));
    add(TRAFFIC(03, 40, "allowed", "'protocol':'PROTOCOL_TCP','host':'db.test','port':5432," SENT));
    const Paddock__V1__Effects *effects = expect("tcp db.test:5432 x1 10B\n"
                                                 "POST a.test:443/push x2 20B\n"
                                                 "GET a.test:443/socket x1 10B\n"
                                                 "GET a.test:443/page x1 10B reads\n");
    assert_int_equal(effects->effects[1]->first_time->seconds, 20);
    assert_int_equal(effects->effects[1]->last_time->seconds, 30);
    assert_string_equal(effects->gap, "");
}

static void only_what_may_have_got_out_counts(void **state)
{
    (void)state;
    add(TRAFFIC(11, 11, "denied", HTTP("PUT", "'path':'/denied','verdict':'VERDICT_DENIED'")));
    add(TRAFFIC(12, 12, "failed", HTTP("PUT", "'path':'/unpaid','verdict':'VERDICT_FAILED'")));
    add(TRAFFIC(13, 13, "denied",
                HTTP("PUT", "'path':'/cut','verdict':'VERDICT_DENIED','sentBytes':5")));
    add(TRAFFIC(14, 14, "unknown", HTTP("PUT", "'path':'/crash','verdict':'VERDICT_ALLOWED'")));
    add(TRAFFIC(15, 15, "denied",
                "'protocol':'PROTOCOL_DNS','host':'b.test','verdict':'VERDICT_DENIED'"));
    add(TRAFFIC(16, 16, "allowed",
                "'protocol':'PROTOCOL_HTTP','host':'tools.paddock.internal'," SENT));
    add(TOOL(09, "ok", "early"));
    add(TOOL(17, "denied", "reset"));
    add(TOOL(18, "not_sent", "reset"));
    add(TOOL(19, "failed", "commit"));
    add(TOOL(20, "ok", "commit"));
    add(TOOL(20, "begun", "commit"));
    add(TOOL(21, "begun", "commit"));
    const Paddock__V1__Effects *effects =
        expect("git/commit x3 0B\nPUT a.test:443/cut x1 5B\nPUT a.test:443/crash x1 0B\n");
    assert_int_equal(effects->effects[0]->n_secrets, 1);
}

static void many_reads_do_not_hide_a_write(void **state)
{
    (void)state;
    for (int i = 0; i < 150; i++)
        add(pd_arena_format(&arena, TRAFFIC(11, 12, "allowed", HTTP("GET", "'path':'/%d'," SENT)),
                            i));
    add(TRAFFIC(50, 51, "allowed", HTTP("DELETE", "'path':'/repo'," SENT)));
    const Paddock__V1__Effects *effects = tally_finish(&tally);
    assert_string_equal(effects->effects[0]->target, "DELETE a.test:443/repo");
    assert_int_equal(effects->n_effects, MAX_LISTED_EFFECTS);
    assert_int_equal(effects->omitted_count, 51);
}

static void a_hole_in_the_log_is_admitted(void **state)
{
    (void)state;
    add(TRAFFIC(11, 11, "", "'count':7"));
    assert_contains(expect("")->gap, "dropped");
    add("{'arriveTime':" AT(11) ",'purged':true,'event':{'kind':'AUDIT_KIND_EGRESS'}}");
    assert_contains(expect("")->gap, "purged");
}

static int setup(void **state)
{
    (void)state;
    tally = (struct tally){10000000, &arena};
    return 0;
}

static int teardown(void **state)
{
    (void)state;
    pd_arena_done(&arena);
    return 0;
}

#define tally_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        tally_test(what_was_under_way_at_the_snapshot_counts_and_reads_come_last),
        tally_test(only_what_may_have_got_out_counts),
        tally_test(many_reads_do_not_hide_a_write),
        tally_test(a_hole_in_the_log_is_admitted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
