/* The egress log in a real Postgres. */
#include <pthread.h>

#include "common/base/random.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "services/governor/audit/batch.h"
#include "services/governor/audit/reading.h"
#include "services/governor/audit/removal.h"
#include "services/governor/egress/table.h"
#include "services/governor/schema.h"
#include "tests/unit/db/postgres.h"

#define DAY_US (INT64_C(86400) * 1000000)
#define START_US (20000 * DAY_US)

enum { WRITERS = 4, BATCHES = 40, BATCH_SIZE = 25 };

static pd_db *db;
static const atomic_bool never;

/* Entry i has the port `first` + i and starts that many seconds late. Every third is denied, and
 * they alternate between two sandboxes. */
static struct egress_batch batch_of(const char *tenant_id, uint32_t first, size_t count,
                                    pd_arena *arena)
{
    char id[PD_ID_SIZE];
    pd_random_id(id);
    struct egress_batch batch = {"host", pd_arena_strdup(arena, id),
                                 pd_arena_array(arena, count, sizeof(struct egress_record)), count};
    for (size_t i = 0; i < count; i++) {
        Paddock__V1__EgressLogEntry *entry =
            pd_message_new(arena, &paddock__v1__egress_log_entry__descriptor);
        entry->port = first + (uint32_t)i;
        entry->time = pd_timestamp_new(arena, START_US + entry->port * INT64_C(1000000));
        entry->sandbox_id = entry->port % 2 ? "odd" : "even";
        entry->verdict = entry->port % 3 ? PADDOCK__V1__VERDICT__VERDICT_ALLOWED
                                         : PADDOCK__V1__VERDICT__VERDICT_DENIED;
        batch.records[count - 1 - i] = (struct egress_record){tenant_id, entry};
    }
    return batch;
}

static void append(const char *tenant_id, uint32_t first, size_t count, int64_t now_us)
{
    pd_autoarena pd_arena arena = {0};
    struct egress_batch batch = batch_of(tenant_id, first, count, &arena);
    pd_error err;
    assert_ok(egress_table_append(db, &batch, now_us, &err), &err);
}

static struct audit_page read_page(struct audit_query query, pd_arena *arena)
{
    struct audit_page page;
    pd_error err;
    assert_ok(audit_read(db, &query, &page, arena, &err), &err);
    return page;
}

/* The ports of all entries, with a bar between pages. */
static void assert_pages(struct audit_query query, const char *expected)
{
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer text = {0};
    for (struct audit_page page = {.has_more = true}; page.has_more; query.after = page.reached) {
        page = read_page(query, &arena);
        for (size_t i = 0; i < page.count; i++)
            pd_buffer_printf(&text, "%s%u", i ? " " : "", page.records[i]->event->egress->port);
        pd_buffer_append_text(&text, page.has_more ? "|" : "");
    }
    assert_string_equal(pd_buffer_text(&text), expected);
}

static int64_t count_of(const char *tenant_id)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    assert_int_equal(pd_db_run(db,
                               PD_SQL("SELECT count(*) FROM audit_records WHERE tenant_id = $1",
                                      pd_db_text(tenant_id)),
                               &arena, &rows, NULL),
                     0);
    return pd_db_next_int(&rows);
}

static void pages_go_both_ways_and_through_every_filter(void **state)
{
    (void)state;
    append("red", 1, 4, START_US);
    append("blue", 50, 3, START_US);
    append("red", 5, 2, START_US);
    assert_pages((struct audit_query){"red", .size = 3}, "1 2 3|4 5 6");
    assert_pages((struct audit_query){"red", .newest_first = true, .size = 5}, "6 5 4 3 2|1");
    assert_pages((struct audit_query){"red", "odd", .size = 2}, "1 3|5");
    assert_pages((struct audit_query){"red", "even", .newest_first = true, .size = 1}, "6|4|2");
    assert_pages((struct audit_query){"red", .outcome = "denied", .size = 9}, "3 6");
    assert_pages((struct audit_query){"red", .start_us = START_US + 5000000, .size = 9}, "5 6");
    assert_pages((struct audit_query){"red", "' OR true --", .size = 9}, "");
    assert_pages((struct audit_query){"blue", .size = 9}, "50 51 52");
    assert_pages((struct audit_query){"nobody", .size = 9}, "");
}

static void a_batch_is_stored_once_for_each_host(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    struct egress_batch batch = batch_of("red", 1, 3, &arena);
    batch.records[1].tenant_id = "blue";
    for (int i = 0; i < 3; i++) {
        batch.host_id = i < 2 ? "one" : "two";
        assert_int_equal(egress_table_append(db, &batch, START_US, NULL), 0);
    }
    assert_pages((struct audit_query){"red", .size = 9}, "1 3 1 3");
    assert_pages((struct audit_query){"blue", .size = 9}, "2 2");
}

static void *write_batches(void *first)
{
    for (uint32_t i = 0; i < BATCHES; i++)
        append("red", *(uint32_t *)first + i * BATCH_SIZE, BATCH_SIZE, START_US);
    return NULL;
}

static void a_follower_misses_nothing_of_concurrent_writers(void **state)
{
    (void)state;
    /* Some writers dawdle between their insert and their commit. */
    assert_int_equal(
        pd_db_run(db,
                  PD_SQL_PLAIN("CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$"
                               " BEGIN PERFORM pg_sleep(txid_current() % 3 / 200.0); RETURN NULL;"
                               " END $$"),
                  NULL, NULL, NULL) +
            pd_db_run(db,
                      PD_SQL_PLAIN("CREATE TRIGGER dawdle AFTER INSERT ON audit_records"
                                   " EXECUTE FUNCTION dawdle()"),
                      NULL, NULL, NULL),
        0);
    pthread_t writers[WRITERS];
    uint32_t firsts[WRITERS];
    for (uint32_t i = 0; i < WRITERS; i++) {
        firsts[i] = i * BATCHES * BATCH_SIZE;
        pthread_create(&writers[i], NULL, write_batches, &firsts[i]);
    }
    bool seen[WRITERS * BATCHES * BATCH_SIZE] = {0};
    size_t seen_count = 0;
    struct audit_query query = {"red", .size = 100};
    for (size_t joined = 0, more = true; more;) {
        joined += joined < WRITERS && pthread_tryjoin_np(writers[joined], NULL) == 0;
        pd_autoarena pd_arena arena = {0};
        struct audit_page page = read_page(query, &arena);
        for (size_t i = 0; i < page.count; i++, seen_count++) {
            assert_false(seen[page.records[i]->event->egress->port]);
            seen[page.records[i]->event->egress->port] = true;
        }
        query.after = page.reached;
        more = page.has_more || joined < WRITERS;
    }
    assert_int_equal(seen_count, PD_COUNT(seen));
    pd_db_run(db, PD_SQL_PLAIN("DROP FUNCTION dawdle CASCADE"), NULL, NULL, NULL);
}

static void a_page_of_large_entries_ends_early(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    struct egress_batch batch = batch_of("red", 1, 1000, &arena);
    char *detail = memset(pd_arena_alloc(&arena, 8001), 'x', 8000);
    for (size_t i = 0; i < batch.count; i++)
        ((Paddock__V1__EgressLogEntry *)batch.records[i].entry)->detail = detail;
    assert_int_equal(egress_table_append(db, &batch, START_US, NULL), 0);
    struct audit_page page = read_page((struct audit_query){"red", .size = 1000}, &arena);
    assert_in_range(page.count, 200, 300);
    assert_true(page.has_more);
    assert_int_equal(page.reached, page.count);
}

static void batches_are_forgotten_after_two_days(void **state)
{
    (void)state;
    append("red", 1, 1, START_US);
    append("red", 2, 1, START_US + 5 * DAY_US);
    assert_int_equal(batches_forget(db, START_US + 6 * DAY_US, &never, NULL), 0);
    assert_int_equal(query_number(db, "SELECT count(*) FROM egress_batches"), 1);
}

static void what_an_older_governor_stored_or_erased_is_taken_over_once(void **state)
{
    (void)state;
    append("gone", 1, 2, START_US);
    /* Each entry has only its port: field 5. */
    const char *earlier = "WITH erasure AS (UPDATE egress_tenants SET erased = true)"
                          " INSERT INTO egress_log SELECT 'red', n, now(), now(), '', 0,"
                          " set_byte('\\x2800', 1, n) FROM generate_series(3, 1, -1) n";
    pd_error err;
    assert_ok(pd_db_run(db, PD_SQL_PLAIN(earlier), NULL, NULL, &err), &err);
    for (int i = 0; i < 2; i++)
        assert_ok(egress_table_adopt(db, START_US, &never, &err), &err);
    assert_pages((struct audit_query){"red", .size = 9}, "1 2 3");
    assert_pages((struct audit_query){"gone", .size = 9}, "");
}

static void totals_count_each_batch_once_and_outlast_the_log(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    struct egress_batch batch = batch_of("t", 0, 2, &arena);
    for (size_t i = 0; i < batch.count; i++) {
        Paddock__V1__EgressLogEntry *entry = (void *)batch.records[i].entry;
        entry->sent_bytes = 100;
        entry->received_bytes = UINT64_MAX;
    }
    for (const char *id = "aab"; *id; id++) {
        batch.id = pd_arena_copy(&arena, id, 1);
        assert_ok(egress_table_append(db, &batch, START_US, &err), &err);
    }
    assert_ok(egress_erase(db, "t", &err), &err);
    uint64_t sent[2], received[2];
    assert_ok(egress_table_totals(db, (char *[]){"none", "t"}, 2, sent, received, &err), &err);
    assert_int_equal(sent[0] + received[0], 0);
    assert_int_equal(sent[1], 400);
    assert_int_equal(received[1], UINT64_C(4) << 48);
}

static void an_erased_log_stays_empty(void **state)
{
    (void)state;
    append("red", 1, 5000, START_US);
    append("red", 1, 1000, START_US);
    append("blue", 1, 2, START_US);
    pd_error err;
    assert_ok(egress_erase(db, "red", &err), &err);
    assert_ok(egress_erase(db, "unseen", &err), &err);
    append("red", 1, 2, START_US);
    append("unseen", 1, 2, START_US);
    assert_int_equal(count_of("red") + count_of("unseen"), 0);
    assert_int_equal(count_of("blue"), 2);
}

static void an_erasure_that_was_cut_short_is_hidden_and_then_finished(void **state)
{
    (void)state;
    append("red", 1, 3, START_US);
    pd_db_run(db, PD_SQL_PLAIN("UPDATE audit_tenants SET erased = true"), NULL, NULL, NULL);
    assert_pages((struct audit_query){"red", .size = 9}, "");
    assert_int_equal(count_of("red"), 3);
    assert_int_equal(audit_finish_erasures(db, &never, NULL), 0);
    assert_int_equal(count_of("red"), 0);
}

static int setup(void **state)
{
    (void)state;
    db = postgres_pool(WRITERS + 1, 60000, 60000);
    return pd_db_migrate(db, &governor_schema, NULL);
}

static int teardown(void **state)
{
    (void)state;
    pd_auto(pd_db) pd_db *used = db;
    return pd_db_run(
        used, PD_SQL_PLAIN("TRUNCATE audit_records, audit_tenants, egress_tenants, egress_batches"),
        NULL, NULL, NULL);
}

#define with_tables(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_tables(pages_go_both_ways_and_through_every_filter),
        with_tables(a_batch_is_stored_once_for_each_host),
        with_tables(a_follower_misses_nothing_of_concurrent_writers),
        with_tables(a_page_of_large_entries_ends_early),
        with_tables(batches_are_forgotten_after_two_days),
        with_tables(what_an_older_governor_stored_or_erased_is_taken_over_once),
        with_tables(totals_count_each_batch_once_and_outlast_the_log),
        with_tables(an_erased_log_stays_empty),
        with_tables(an_erasure_that_was_cut_short_is_hidden_and_then_finished),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
