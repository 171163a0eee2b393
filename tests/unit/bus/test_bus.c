#include <stdatomic.h>

#include "common/base/text.h"
#include "common/bus/journal.h"
#include "tests/unit/bus/nats.h"

PD_DEFINE_CLEANUP(pd_bus_subscription, pd_bus_subscription_free)

struct tally {
    const char *subject;
    const char *text;
    atomic_int matching;
    atomic_int others;
};

static void count(void *user, const char *subject, const void *data, size_t length)
{
    struct tally *tally = user;
    if (pd_text_equal(subject, tally->subject) && length == strlen(tally->text) &&
        (length == 0 || memcmp(data, tally->text, length) == 0))
        tally->matching++;
    else
        tally->others++;
}

/* Publishes until one arrives, since nothing tells when a subscription has reached the server. */
static void await_delivery(pd_bus *bus, struct tally *tally)
{
    int before = tally->matching;
    await_true(pd_bus_publish(bus, tally->subject, tally->text, strlen(tally->text), NULL) == 0 &&
               tally->matching > before);
}

static void a_host_speaks_only_on_its_own_subjects(void **state)
{
    (void)state;
    struct tally tally = {"own.heartbeat", "alive"};
    pd_auto(pd_bus) pd_bus *service = nats_client("service");
    pd_auto(pd_bus) pd_bus *host = nats_client("host");
    pd_auto(pd_bus_subscription) pd_bus_subscription *subscription =
        pd_bus_subscribe(service, "*.heartbeat", count, &tally);
    await_delivery(host, &tally);
    assert_int_equal(pd_bus_publish(host, "other.heartbeat", "alive", 5, NULL), 0);
    await_true(nats_count_logged("Publish Violation"));
    await_delivery(host, &tally);
    assert_int_equal(tally.others, 0);
}

static void it_connects_late_and_reconnects(void **state)
{
    (void)state;
    nats_stop();
    struct tally tally = {"news", "hello"};
    pd_auto(pd_bus) pd_bus *bus = nats_client("service");
    pd_auto(pd_bus_subscription) pd_bus_subscription *subscription =
        pd_bus_subscribe(bus, "news", count, &tally);
    for (int round = 0; round < 2; round++) {
        if (round > 0)
            nats_stop();
        await_true(!pd_bus_connected(bus));
        pd_error err;
        assert_int_equal(pd_bus_publish(bus, "news", "stale", 5, &err), -1);
        assert_int_equal(err.code, PD_UNAVAILABLE);
        nats_start(PD_BUS_SERVER_NAME);
        await_delivery(bus, &tally);
    }
    assert_int_equal(tally.others, 0);
}

static void a_server_of_another_name_is_not_trusted(void **state)
{
    (void)state;
    nats_stop();
    nats_start("host-1.host-worker." PD_IDENTITY_DOMAIN);
    pd_auto(pd_bus) pd_bus *bus = nats_client("service");
    pd_bus_subscription_free(pd_bus_subscribe(bus, "news", count, NULL));
    await_true(nats_count_logged("TLS handshake error"));
    assert_false(pd_bus_connected(bus));
    nats_stop();
    nats_start(PD_BUS_SERVER_NAME);
    await_true(pd_bus_connected(bus));
}

static void a_refused_user_keeps_trying(void **state)
{
    (void)state;
    pd_auto(pd_bus) pd_bus *bus = nats_client("stranger");
    await_true(nats_count_logged("authentication error") >= 4);
    assert_false(pd_bus_connected(bus));
}

static void missing_files_are_named(void **state)
{
    (void)state;
    pd_error err;
    assert_null(pd_bus_connect("tls://127.0.0.1:1", &(pd_tls_files){"/no/ca", "/a", "/b"}, &err));
    assert_contains(err.message, "/no/ca");
}

static void append(pd_bus *bus, const char *subject, const char *id)
{
    pd_error err;
    assert_ok(pd_journal_append(bus, &(pd_journal_message){subject, id, id, strlen(id)}, 1, &err),
              &err);
}

static void assert_next(pd_bus *bus, const pd_journal *journal, const char *filter, uint64_t after,
                        uint64_t number, const char *text)
{
    pd_autoarena pd_arena arena = {0};
    pd_journal_entry entry;
    pd_error err;
    assert_ok(pd_journal_read(bus, journal, filter, after, &entry, &arena, &err), &err);
    assert_int_equal(entry.number, number);
    assert_true(pd_text_equal(entry.data, text));
}

static pd_journal_range range_of(pd_bus *bus, const pd_journal *journal)
{
    pd_journal_range range;
    pd_error err;
    assert_ok(pd_journal_get_range(bus, journal, &range, &err), &err);
    return range;
}

static void a_journal_keeps_each_message_once_and_in_order(void **state)
{
    (void)state;
    static const pd_journal journal = {"KEPT", "kept.>", "told.>", 3600000, PD_MIB};
    struct tally notices = {"told.b.1", ""};
    pd_auto(pd_bus) pd_bus *bus = nats_client("service");
    await_true(pd_journal_ensure(bus, &journal, NULL) == 0);
    pd_auto(pd_bus_subscription) pd_bus_subscription *subscription =
        pd_bus_subscribe(bus, "told.b.*", count, &notices);
    assert_int_equal(range_of(bus, &journal).last, 0);
    assert_next(bus, &journal, "kept.a.*", 0, 0, NULL);
    append(bus, "kept.a.1", "first");
    append(bus, "kept.b.1", "second");
    append(bus, "kept.a.1", "first");
    append(bus, "kept.a.2", "third");
    await_true(notices.matching == 1);

    assert_int_equal(range_of(bus, &journal).dropped, 0);
    assert_int_equal(range_of(bus, &journal).last, 3);
    assert_next(bus, &journal, "kept.a.*", 0, 1, "first");
    assert_next(bus, &journal, "kept.a.*", 1, 3, "third");
    assert_next(bus, &journal, "kept.a.*", 3, 0, NULL);
    assert_next(bus, &journal, "kept.b.1", 2, 0, NULL);

    nats_stop();
    await_true(!pd_bus_connected(bus));
    nats_start(PD_BUS_SERVER_NAME);
    await_true(pd_journal_ensure(bus, &journal, NULL) == 0);
    append(bus, "kept.a.2", "third");
    assert_int_equal(range_of(bus, &journal).last, 3);
    assert_next(bus, &journal, "kept.b.1", 0, 2, "second");
}

static void after_a_refusal_no_subject_gets_a_second_message(void **state)
{
    (void)state;
    static const pd_journal journal = {"BATCH", "batch.>", "heard.>", 3600000, PD_MIB};
    pd_auto(pd_bus) pd_bus *bus = nats_client("service");
    await_true(pd_journal_ensure(bus, &journal, NULL) == 0);
    /* JetStream answers on this subject with an error, as for a message that it cannot store. */
    pd_journal_message batch[] = {{"batch.a", "1", "first", 5},
                                  {"$JS.API.STREAM.INFO.NONE", "2", ""},
                                  {"batch.a", "3", "second", 6}};
    pd_error err;
    assert_int_equal(pd_journal_append(bus, batch, PD_COUNT(batch), &err), -1);
    assert_contains(err.message, "stream not found");
    assert_next(bus, &journal, "batch.a", 1, 0, NULL);
    batch[1].subject = "batch.b";
    assert_ok(pd_journal_append(bus, batch, PD_COUNT(batch), &err), &err);
    assert_int_equal(range_of(bus, &journal).last, 3);
    assert_next(bus, &journal, "batch.a", 1, 3, "second");
}

static void a_full_journal_drops_the_oldest(void **state)
{
    (void)state;
    pd_journal journal = {"SMALL", "small.>", "tiny.>", 3600000, PD_KIB};
    pd_auto(pd_bus) pd_bus *bus = nats_client("service");
    await_true(pd_journal_ensure(bus, &journal, NULL) == 0);
    journal.max_bytes = PD_MIB;
    assert_int_equal(pd_journal_ensure(bus, &journal, NULL), 0);
    for (int i = 1; i <= 50; i++) {
        pd_autofree char *id = pd_format("%d", i);
        append(bus, "small.x", id);
    }
    pd_journal_range range = range_of(bus, &journal);
    assert_int_equal(range.last, 50);
    assert_in_range(range.dropped, 1, 49);
    pd_autofree char *oldest = pd_format("%d", (int)range.dropped + 1);
    assert_next(bus, &journal, "small.x", 0, range.dropped + 1, oldest);
    assert_int_equal(pd_journal_append(bus, &(pd_journal_message){"nowhere", "id", ""}, 1, NULL),
                     -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_speaks_only_on_its_own_subjects),
        cmocka_unit_test(it_connects_late_and_reconnects),
        cmocka_unit_test(a_server_of_another_name_is_not_trusted),
        cmocka_unit_test(a_refused_user_keeps_trying),
        cmocka_unit_test(missing_files_are_named),
        cmocka_unit_test(a_journal_keeps_each_message_once_and_in_order),
        cmocka_unit_test(after_a_refusal_no_subject_gets_a_second_message),
        cmocka_unit_test(a_full_journal_drops_the_oldest),
    };
    return cmocka_run_group_tests(tests, nats_setup, nats_teardown);
}
