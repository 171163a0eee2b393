/* Sandboxes' logs and samples in a real Postgres. */
#include "common/message/message.h"
#include "common/message/time.h"
#include "services/governor/monitoring/records.h"
#include "services/governor/schema.h"
#include "tests/unit/db/postgres.h"

#define SECOND_US INT64_C(1000000)
#define DAY_US (86400 * SECOND_US)
#define START_US (20000 * DAY_US)
#define STATE(name) PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_##name
#define EVENT(name) PADDOCK__V1__EVENT_TYPE__EVENT_TYPE_##name

static struct records records;
static pd_arena arena;
static pd_error err;

static event_batch *one_event(const char *sandbox_id, Paddock__V1__EventType type, int64_t time_us)
{
    Paddock__Internal__V1__ReadEventsResponse__Item **items =
        pd_arena_array(&arena, 1, sizeof *items);
    items[0] =
        pd_message_new(&arena, &paddock__internal__v1__read_events_response__item__descriptor);
    items[0]->tenant_id = "red";
    Paddock__V1__Event *event = items[0]->event =
        pd_message_new(&arena, &paddock__v1__event__descriptor);
    event->type = type;
    event->time = pd_timestamp_new(&arena, time_us);
    event->sandbox = pd_message_new(&arena, &paddock__v1__sandbox__descriptor);
    event->sandbox->id = (char *)sandbox_id;
    event->sandbox->host_id = "one";
    event->sandbox->state = type == EVENT(STARTED) ? STATE(RUNNING) : STATE(DELETED);
    event_batch *batch =
        pd_message_new(&arena, &paddock__internal__v1__read_events_response__descriptor);
    batch->items = items;
    batch->n_items = 1;
    return batch;
}

/* Twice, as two replicas may. */
static void add_events(event_batch *batch)
{
    int64_t position, time_us = pd_timestamp_us(batch->items[0]->event->time);
    assert_ok(records_event_position(&records, &position, &err), &err);
    batch->position = position + 1;
    for (int i = 0; i < 2; i++)
        assert_ok(records_add_events(&records, position, batch, time_us, &err), &err);
}

static void happen(const char *sandbox_id, Paddock__V1__EventType type, int64_t time_us)
{
    add_events(one_event(sandbox_id, type, time_us));
}

/* Of the sandbox "box", with an entry for each letter. Returns whether it was placed. */
static bool report(const char *host_id, int64_t number, const char *letters, int64_t time_us)
{
    sandbox_report given = PADDOCK__INTERNAL__V1__SANDBOX_REPORT__INIT;
    given.sandbox_id = "box";
    given.number = number;
    given.entries = pd_arena_array(&arena, strlen(letters), sizeof *given.entries);
    for (; *letters; letters++) {
        pd_log_entry *entry = given.entries[given.n_entries++] =
            pd_log_entry_new(&arena, PD_LOG_ENTRY_SOURCE(OUTPUT), PD_LOG_ENTRY_LEVEL(INFO),
                             "output", (char[]){*letters, '\0'});
        entry->time = pd_timestamp_new(&arena, time_us);
    }
    bool placed;
    assert_ok(records_add_report(&records, host_id, &given, time_us, &placed, &err), &err);
    return placed;
}

static const char *log_of(const char *sandbox_id, const char *contains)
{
    Paddock__V1__ListSandboxLogRequest filter = PADDOCK__V1__LIST_SANDBOX_LOG_REQUEST__INIT;
    filter.sandbox_id = (char *)sandbox_id;
    filter.contains = (char *)contains;
    struct log_page page = {.size = 100, .up_to = INT64_MAX};
    assert_ok(records_read_log(&records, &filter, &page, &arena, &err), &err);
    pd_autobuffer pd_buffer text = {0};
    for (size_t i = 0; i < page.count; i++)
        pd_buffer_printf(&text, "%s%s", i ? " " : "", page.entries[i]->message);
    return pd_arena_strdup(&arena, pd_buffer_text(&text));
}

static void only_its_host_reports_on_a_sandbox_and_only_once(void **state)
{
    (void)state;
    assert_false(report("one", 1, "x", START_US));
    happen("box", EVENT(STARTED), START_US);
    assert_false(report("two", 1, "x", START_US));
    assert_true(report("one", 2, "a%", START_US));
    assert_true(report("one", 2, "a%", START_US));
    assert_true(report("one", 1, "x", START_US));
    assert_ok(records_place(&records, "red", "box", "two", START_US, &err), &err);
    assert_true(report("one", 3, "b", START_US + SECOND_US));
    assert_false(report("one", 4, "x", START_US + DAY_US));
    assert_true(report("two", 1, "c", START_US + DAY_US));
    assert_string_equal(log_of("box", ""), "started a % b c");
    assert_string_equal(log_of("box", "%"), "%");
}

static void the_oldest_entries_make_room(void **state)
{
    (void)state;
    records.keep.max_entries = 3;
    happen("box", EVENT(STARTED), START_US);
    report("one", 1, "abc", START_US);
    assert_string_equal(log_of("box", ""), "a b c");
    report("one", 2, "defgh", START_US);
    assert_string_equal(log_of("box", ""), "f g h");
}

static void trimming_takes_the_old_and_the_excess_of_deleted_sandboxes(void **state)
{
    (void)state;
    happen("box", EVENT(STARTED), START_US);
    happen("silent", EVENT(STARTED), START_US);
    report("one", 1, "a", START_US + DAY_US);
    for (int i = 0; i < 25; i++)
        happen(pd_arena_format(&arena, "gone-%d", i), EVENT(DELETED), START_US + DAY_US + i);
    assert_ok(records_trim(&records, START_US + DAY_US + SECOND_US, NULL, &err), &err);
    assert_string_equal(log_of("box", ""), "a");
    assert_string_equal(log_of("gone-22", ""), "");
    assert_string_equal(log_of("gone-23", ""), "deleted");
    assert_int_equal(query_number(records.db, "SELECT count(*) FROM monitored_sandboxes"), 3);
}

static void what_is_erased_stays_empty(void **state)
{
    (void)state;
    assert_ok(records_erase_sandbox(&records, "red", "box", START_US, &err), &err);
    happen("box", EVENT(STARTED), START_US);
    report("one", 1, "a", START_US);
    happen("purged", EVENT(STARTED), START_US);
    event_batch *purge = one_event("purged", EVENT(DELETED), START_US);
    purge->items[0]->purged = true;
    add_events(purge);
    assert_int_equal(query_number(records.db, "SELECT count(*) FROM sandbox_log"), 0);

    happen("other", EVENT(STARTED), START_US);
    assert_ok(records_erase_tenant(&records, "red", &err), &err);
    happen("late", EVENT(STARTED), START_US);
    assert_int_equal(query_number(records.db, "SELECT count(*) FROM monitored_sandboxes"), 0);
    assert_int_equal(query_number(records.db, "SELECT count(*) FROM sandbox_log"), 0);
}

static void many_samples_are_merged_and_lose_nothing(void **state)
{
    (void)state;
    enum { GIVEN = 1300, KEPT = 1200 };
    records.keep.max_samples = KEPT;
    happen("box", EVENT(STARTED), START_US);
    sandbox_report given = PADDOCK__INTERNAL__V1__SANDBOX_REPORT__INIT;
    given.sandbox_id = "box";
    given.metrics = pd_arena_array(&arena, 1, sizeof *given.metrics);
    given.n_metrics = 1;
    sample *next = given.metrics[0] =
        pd_message_new(&arena, &paddock__v1__sandbox_metrics__descriptor);
    for (int64_t i = 0; i < GIVEN; i++) {
        bool placed;
        given.number = i + 1;
        next->time = pd_timestamp_new(&arena, START_US + 5 * SECOND_US * i);
        next->duration = pd_duration_new(&arena, i % 2 ? 1000 : 4000);
        next->cpu_percent = i % 2 ? 100 : 0;
        next->memory_used_bytes = (uint64_t)i;
        next->network_sent_bytes = 1;
        assert_ok(records_add_report(&records, "one", &given, START_US, &placed, &err), &err);
    }
    Paddock__V1__ListSandboxMetricsRequest filter = PADDOCK__V1__LIST_SANDBOX_METRICS_REQUEST__INIT;
    filter.sandbox_id = "box";
    size_t count = 0, sent = 0;
    sample **listed = records_read_samples(&records, &filter, &count, &arena, &err);
    assert_in_range(count, MAX_LISTED_SAMPLES - 2, MAX_LISTED_SAMPLES);
    for (size_t i = 0; i < count; i++)
        sent += listed[i]->network_sent_bytes;
    assert_int_equal(sent, KEPT);

    filter.step = pd_duration_new(&arena, DAY_US / 1000);
    listed = records_read_samples(&records, &filter, &count, &arena, &err);
    assert_int_equal(count, 1);
    assert_float_equal(listed[0]->cpu_percent, 20, 0.001);
    assert_int_equal(listed[0]->memory_used_bytes, GIVEN - 1);
}

static int setup(void **state)
{
    (void)state;
    records = (struct records){postgres_pool(2, 30000, 30000), {DAY_US / 1000, 100, 100, 2}};
    return pd_db_migrate(records.db, &governor_schema, NULL);
}

static int teardown(void **state)
{
    (void)state;
    pd_arena_done(&arena);
    pd_auto(pd_db) pd_db *used = records.db;
    return pd_db_run(used,
                     PD_SQL_PLAIN("TRUNCATE monitored_sandboxes, monitor_erased_tenants CASCADE"),
                     NULL, NULL, NULL);
}

#define with_tables(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_tables(only_its_host_reports_on_a_sandbox_and_only_once),
        with_tables(the_oldest_entries_make_room),
        with_tables(trimming_takes_the_old_and_the_excess_of_deleted_sandboxes),
        with_tables(what_is_erased_stays_empty),
        with_tables(many_samples_are_merged_and_lose_nothing),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
