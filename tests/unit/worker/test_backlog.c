/* What the worker takes of a guest's log, which keeps no rule. */
#include <math.h>

#include "common/message/sandbox_log.h"
#include "common/message/time.h"
#include "services/host-worker/worker/monitor/backlog.h"
#include "tests/unit/scratch.h"

#define WALL_US INT64_C(1800000000000000)

/* With one sample, and `count` times the same entry, which is 2 seconds old. */
static guest_report *report_of(size_t count, pd_arena *arena)
{
    guest_report *report =
        pd_message_new(arena, &paddock__internal__v1__monitor_guest_response__descriptor);
    pd_log_entry *entry = pd_log_entry_new(arena, PD_LOG_ENTRY_SOURCE(OUTPUT),
                                           PD_LOG_ENTRY_LEVEL(INFO), "output", "x");
    entry->time = pd_timestamp_new(arena, 5000000);
    report->now = pd_timestamp_new(arena, 7000000);
    report->entries = pd_arena_array(arena, count, sizeof *report->entries);
    while (report->n_entries < count)
        report->entries[report->n_entries++] = entry;
    report->metrics = pd_message_new(arena, &paddock__v1__sandbox_metrics__descriptor);
    report->metrics->duration = pd_duration_new(arena, 5000);
    return report;
}

static int add(backlog *kept, const guest_report *report, int64_t now_ms)
{
    pd_autobuffer pd_buffer bytes = {0};
    pd_message_encode(&report->base, &bytes);
    return backlog_add(kept, &bytes, now_ms, WALL_US, NULL);
}

static void test_times_are_the_hosts_and_a_sealed_report_never_changes(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_cleanup(backlog_done) backlog kept = backlog_new();
    guest_report *from_the_future = report_of(1, &arena);
    from_the_future->now = NULL;
    assert_int_equal(add(&kept, report_of(1, &arena), 0) + add(&kept, from_the_future, 0), 0);
    assert_int_equal(backlog_seal(&kept, 1, 0), 4);
    assert_int_equal(add(&kept, report_of(5, &arena), 0), 0);
    assert_int_equal(backlog_seal(&kept, 2, 0), 4);
    const sandbox_report *sent = backlog_report(&kept, &arena);
    assert_int_equal(sent->number, 1);
    assert_int_equal(pd_timestamp_us(sent->entries[0]->time), WALL_US - 2000000);
    assert_int_equal(pd_timestamp_us(sent->entries[1]->time), WALL_US);
    backlog_drop_sealed(&kept);
    assert_int_equal(backlog_seal(&kept, 3, 0), 6);
}

static void test_a_report_that_breaks_a_limit_is_refused(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_cleanup(backlog_done) backlog kept = backlog_new();
    guest_report *bad[8];
    for (size_t i = 0; i < PD_COUNT(bad); i++)
        bad[i] = report_of(i ? 1 : PD_MAX_GUEST_LOG_ENTRIES + 1, &arena);
    bad[1]->entries[0]->source = PD_LOG_ENTRY_SOURCE(LIFECYCLE);
    bad[2]->entries[0]->message = pd_arena_format(&arena, "%*s", PD_MAX_LOG_MESSAGE + 1, "");
    bad[3]->entries[0]->message = "\xff";
    bad[4]->entries[0]->fields[0]->value = pd_arena_format(&arena, "%100s", "");
    bad[5]->metrics->cpu_percent = NAN;
    bad[6]->metrics->disk_read_bytes = UINT64_MAX;
    bad[7]->metrics->duration = NULL;
    for (size_t i = 0; i < PD_COUNT(bad); i++)
        assert_int_equal(add(&kept, bad[i], 0), -1);
    assert_int_equal(backlog_bytes(&kept), 0);
}

/* Adds the report at one moment until the host stops reading, and counts how often. */
static size_t drain(backlog *kept, const guest_report *report, int64_t now_ms, size_t *samples)
{
    size_t count = 0;
    for (*samples = 0; backlog_wait_ms(kept, now_ms) == 0; count++) {
        assert_int_equal(add(kept, report, now_ms), 0);
        size_t items = backlog_seal(kept, 1, now_ms);
        *samples += items - report->n_entries;
        backlog_drop_sealed(kept);
    }
    return count;
}

static void test_a_burst_and_then_the_rate_are_exact(void **state)
{
    (void)state;
    enum { ITEMS_OF_EACH = 10 }; /* a report counts as one too */
    pd_autoarena pd_arena arena = {0};
    pd_cleanup(backlog_done) backlog kept = backlog_new();
    const guest_report *report = report_of(ITEMS_OF_EACH - 1, &arena);
    size_t samples;
    assert_int_equal(drain(&kept, report, 0, &samples) * ITEMS_OF_EACH, 5000);
    assert_int_equal(samples, 30);
    assert_int_equal(drain(&kept, report, 5000, &samples) * ITEMS_OF_EACH, 5 * 500);
    assert_int_equal(samples, 5);
}

static void test_a_flood_is_held_back_by_room_and_by_rate(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_cleanup(backlog_done) backlog kept = backlog_new();
    const guest_report *full = report_of(PD_MAX_GUEST_LOG_ENTRIES, &arena);
    size_t entries = 0, samples = 0;
    for (int64_t now_ms = 0; now_ms < 60000;) {
        int64_t wait_ms = backlog_wait_ms(&kept, now_ms);
        if (wait_ms == 0)
            assert_int_equal(add(&kept, full, now_ms), 0);
        now_ms += PD_MAX(wait_ms, 0);
        if (wait_ms >= 0)
            continue;
        assert_in_range(backlog_seal(&kept, 1, now_ms), 1, 600);
        entries += backlog_report(&kept, &arena)->n_entries;
        samples += backlog_report(&kept, &arena)->n_metrics;
        backlog_drop_sealed(&kept);
    }
    assert_in_range(entries, 30000, 5000 + 60 * 500);
    assert_in_range(samples, 60, 30 + 60);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_times_are_the_hosts_and_a_sealed_report_never_changes),
        cmocka_unit_test(test_a_report_that_breaks_a_limit_is_refused),
        cmocka_unit_test(test_a_burst_and_then_the_rate_are_exact),
        cmocka_unit_test(test_a_flood_is_held_back_by_room_and_by_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
