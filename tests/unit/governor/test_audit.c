/* Audit logs in a real Postgres: what their exports prove, through purges, expiry and tampering. */
#include "common/audit/lines.h"
#include "common/audit/verify.h"
#include "common/chain/chain.h"
#include "common/message/message.h"
#include "common/pki/pki.h"
#include "services/governor/audit/checkpoints.h"
#include "services/governor/audit/deeds.h"
#include "services/governor/audit/expiry.h"
#include "services/governor/audit/export.h"
#include "services/governor/audit/reading.h"
#include "services/governor/audit/removal.h"
#include "services/governor/schema.h"
#include "tests/unit/db/postgres.h"

#define DAY_US (INT64_C(86400) * 1000000)
#define START_US (20000 * DAY_US)
#define FOR_EVER ((struct audit_limit){1000 * DAY_US / 1000, UINT32_MAX})

static pd_db *db;
static pd_audit_keys *keys;
static pd_arena arena;
static pd_error err;
static pd_audit_summary summary; /* its texts are gone */
static const atomic_bool never;

struct lines {
    char **items;
    size_t count;
};

struct adding {
    pd_audit_event **events;
    size_t count;
    int64_t now_us;
};

static int add_events(pd_db_transaction *transaction, void *user, pd_error *failure)
{
    const struct adding *work = user;
    return audit_append(transaction, "red", work->events, work->count, work->now_us, failure);
}

static void add_one(pd_audit_event *event)
{
    assert_ok(pd_db_transact(db, add_events, &(struct adding){&event, 1, START_US}, &err), &err);
}

/* A record for each letter, so many times over: egress for 'e', and else a command in a sandbox of
 * that name. */
static void add(const char *letters, size_t times, int64_t now_us)
{
    size_t length = strlen(letters);
    struct adding work = {pd_arena_array(&arena, length * times, sizeof(void *)), 0, now_us};
    for (; work.count < length * times; work.count++) {
        char letter = letters[work.count % length];
        pd_audit_event *event = work.events[work.count] = pd_audit_event_new(
            letter == 'e' ? PD_AUDIT_KIND(EGRESS) : PD_AUDIT_KIND(COMMAND), "Run", now_us, &arena);
        event->sandbox_id = pd_arena_copy(&arena, &letter, 1);
        pd_audit_detail(event, "text", "\x1b\"\\u001B \xc3\xa9\n", &arena);
    }
    assert_ok(pd_db_transact(db, add_events, &work, &err), &err);
}

static void checkpoint(void)
{
    assert_ok(checkpoints_add(db, keys, START_US, &err), &err);
}

static uint64_t purge(char *sandbox_id, int64_t position)
{
    pd_audit_event *event =
        pd_audit_event_new(PD_AUDIT_KIND(LOG), PD_AUDIT_PURGE_ACTION, START_US, &arena);
    event->sandbox_id = sandbox_id;
    uint64_t count;
    assert_ok(audit_purge(db, "red", event, position, &count, &err), &err);
    return count;
}

static void expire(struct audit_limit all, struct audit_limit egress, int64_t now_us)
{
    const struct audit_retention keep = {all, egress};
    assert_ok(audit_expire(db, keys, keep, now_us, &never, &err), &err);
}

static struct lines split(pd_buffer *text)
{
    char *rest = pd_arena_strdup(&arena, pd_buffer_text(text));
    struct lines lines = {pd_arena_array(&arena, text->length / 64 + 8, sizeof(char *))};
    while (*rest)
        lines.items[lines.count++] = strsep(&rest, "\n");
    return lines;
}

static struct lines finish_export(struct audit_export *export, pd_buffer *text)
{
    while (!export->sealed)
        assert_ok(audit_export_page(db, keys, export, START_US, text, &err), &err);
    return split(text);
}

static struct lines export_after(int64_t after)
{
    pd_autobuffer pd_buffer text = {0};
    return finish_export(&(struct audit_export){"red", after}, &text);
}

static bool verifies_with(const pd_audit_keys *trusted, struct lines lines, const char *pin)
{
    pd_auto(pd_audit_verifier) pd_audit_verifier *verifier = pd_audit_verifier_new(trusted);
    int result = pin ? pd_audit_verifier_pin(verifier, pin, strlen(pin), &err) : 0;
    for (size_t i = 0; i < lines.count && result == 0; i++)
        result = pd_audit_verifier_feed(verifier, lines.items[i], strlen(lines.items[i]), &err);
    if (result == 0 && pd_audit_verifier_finish(verifier, &summary, &err) == 0)
        return true;
    assert_int_equal(err.code, PD_DATA_LOSS);
    return false;
}

static bool verifies(struct lines lines)
{
    return verifies_with(keys, lines, NULL);
}

static void assert_holds(int64_t records, int64_t purged, int64_t expired)
{
    if (!verifies(export_after(0)))
        fail_msg("%s", err.message);
    assert_int_equal(summary.record_count, records);
    assert_int_equal(summary.purged_count, purged);
    assert_int_equal(summary.expired_count, expired);
}

static void assert_damaged(struct lines lines, const char *finding)
{
    assert_false(verifies(lines));
    assert_contains(err.message, finding);
}

static struct lines copy_of(struct lines lines)
{
    char **items = pd_arena_array(&arena, lines.count + 1, sizeof(char *));
    return (struct lines){memcpy(items, lines.items, lines.count * sizeof(char *)), lines.count};
}

/* Lines of every sort: expired runs, checkpoints, and records that are whole and purged. */
static struct lines varied_export(void)
{
    add("aa", 1, START_US - 9 * DAY_US);
    add("beeb", 1, START_US - 2 * DAY_US);
    checkpoint();
    add("cbc", 1, START_US);
    purge("c", 0);
    checkpoint();
    add("b", 1, START_US);
    expire((struct audit_limit){5 * DAY_US / 1000, 99}, (struct audit_limit){DAY_US / 1000, 99},
           START_US);
    assert_holds(7, 2, 4);
    assert_int_equal(summary.seal.checkpoint_count, 2);
    return export_after(0);
}

static void no_part_of_a_line_can_be_changed(void **state)
{
    (void)state;
    struct lines lines = varied_export();
    size_t tried = 0;
    for (size_t i = 0; i < lines.count; i++) {
        /* A token's last character has bits that mean nothing. */
        bool is_token = !strstr(lines.items[i], "\"hash\"");
        size_t length = strlen(lines.items[i]) - (is_token ? 3 : 0);
        for (char *at = lines.items[i]; at < lines.items[i] + length; at += is_token ? 50 : 7) {
            *at ^= 1;
            if (verifies(lines))
                fail_msg("it verifies with %s", lines.items[i]);
            *at ^= 1;
            tried++;
        }
    }
    assert_true(tried > 400 && verifies(lines));
}

static void no_line_can_be_removed_repeated_or_moved_and_no_end_cut(void **state)
{
    (void)state;
    struct lines lines = varied_export();
    for (size_t i = 0; i < lines.count; i++) {
        struct lines changed = copy_of(lines);
        changed.items[i] = "";
        assert_false(verifies(changed));
        memcpy(changed.items + i + 1, lines.items + i, (changed.count++ - i) * sizeof(char *));
        changed.items[i] = lines.items[i];
        assert_false(verifies(changed));
        assert_false(verifies((struct lines){lines.items, i}));
        for (size_t j = 0; j < i; j++) {
            changed = copy_of(lines);
            changed.items[i] = lines.items[j];
            changed.items[j] = lines.items[i];
            assert_false(verifies(changed));
        }
    }
}

static void a_cut_cannot_be_hidden_by_another_heading_or_seal(void **state)
{
    (void)state;
    add("aaa", 1, START_US);
    checkpoint();
    add("aaa", 1, START_US);
    struct lines whole = export_after(0), later = export_after(4);
    assert_true(verifies(later));
    later.items[later.count - 1] = whole.items[whole.count - 1];
    assert_damaged(later, "was sealed to begin after 0");

    const char *token = strchr(whole.items[4], ':');
    whole.items[4] = pd_arena_format(&arena, "{\"seal\"%s", token);
    assert_damaged((struct lines){whole.items, 5}, "is not signed by any of the keys");
}

static void an_export_that_an_editor_has_saved_verifies(void **state)
{
    (void)state;
    struct lines lines = varied_export();
    for (size_t i = 0; i < lines.count; i++) {
        pd_auto(json_t) json_t *value = json_loads(lines.items[i], 0, NULL);
        pd_autofree char *text = json_dumps(value, JSON_ENSURE_ASCII | JSON_SORT_KEYS);
        lines.items[i] = pd_arena_format(&arena, "%s%s\r", i ? "" : "\xef\xbb\xbf", text);
    }
    lines.items[lines.count++] = " \r";
    assert_true(verifies(lines));
}

static void an_event_goes_only_by_a_purge_that_is_on_record(void **state)
{
    (void)state;
    add("abab", 1, START_US);
    assert_int_equal(purge("a", 3), 1);
    assert_holds(5, 1, 0);
    run_sql(db, "UPDATE audit_records SET salt = NULL, event = NULL WHERE position = 1");
    assert_damaged(export_after(0),
                   "record 1 lacks its event, and no later record tells of a purge");
    add("a", 6000, START_US);
    assert_int_equal(purge("a", 0), 6000);
    add("a", 1, START_US);
    assert_holds(6007, 6002, 0);
    run_sql(db, "UPDATE audit_records SET salt = NULL, event = NULL WHERE position = 6007");
    assert_damaged(export_after(6000), "record 6007 lacks its event");
    run_sql(db, "UPDATE audit_records SET salt = NULL, event = NULL WHERE position = 5");
    assert_damaged(export_after(0), "never purged");
}

static void a_purge_during_an_export_is_within_it(void **state)
{
    (void)state;
    add("a", 2500, START_US);
    struct audit_export export = {"red"};
    pd_autobuffer pd_buffer text = {0};
    assert_ok(audit_export_page(db, keys, &export, START_US, &text, &err), &err);
    purge("a", 0);
    assert_true(verifies(finish_export(&export, &text)));
    assert_int_equal(summary.purged_count, 1500);
}

static void an_expiry_during_an_export_ends_it(void **state)
{
    (void)state;
    add("a", 2500, START_US);
    struct audit_export export = {"red"};
    pd_autobuffer pd_buffer text = {0};
    assert_ok(audit_export_page(db, keys, &export, START_US, &text, &err), &err);
    expire((struct audit_limit){DAY_US, 100}, FOR_EVER, START_US);
    assert_int_equal(audit_export_page(db, keys, &export, START_US, &text, &err), -1);
    assert_int_equal(err.code, PD_ABORTED);
}

static void changes_to_the_table_show_in_its_export(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"UPDATE audit_records SET event = replace(event, 'Run', 'Ran') WHERE position = 2",
         "the event of record 2 was changed"},
        {"UPDATE audit_records SET kind = 'egress' WHERE position = 2", "record 2 does not have"},
        {"DELETE FROM audit_records WHERE position = 1", "record 2 comes after record 0"},
        {"DELETE FROM audit_records WHERE position > 2", "the 'seal' belongs after record 4"},
        {"UPDATE audit_records SET position = 0 WHERE position = 4", "belongs after record 4"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        run_sql(db, "TRUNCATE audit_records, audit_tenants");
        add("aaaa", 1, START_US);
        checkpoint();
        run_sql(db, cases[i][0]);
        assert_damaged(export_after(0), cases[i][1]);
    }
}

static void a_log_that_is_written_anew_contradicts_what_was_signed(void **state)
{
    (void)state;
    add("aaaa", 1, START_US);
    checkpoint();
    struct lines earlier = export_after(0);
    const char *seal = earlier.items[earlier.count - 1], *kept = earlier.items[earlier.count - 2];
    add("a", 1, START_US);
    assert_true(verifies_with(keys, export_after(0), kept));
    assert_true(verifies_with(keys, export_after(4), seal));
    assert_false(verifies_with(keys, export_after(5), seal));

    run_sql(db, "TRUNCATE audit_records, audit_tenants");
    add("aaa", 1, START_US);
    assert_false(verifies_with(keys, export_after(0), kept));
    assert_contains(err.message, "it ends with record 3, and the log had reached 4");
    add("b", 1, START_US);
    struct lines anew = export_after(0);
    assert_false(verifies_with(keys, anew, seal));
    assert_contains(err.message, "this is not the log that was signed");
    anew.items[anew.count - 1] = (char *)kept;
    assert_damaged(anew, "was signed for other records");
}

static void former_keys_verify_and_strangers_do_not(void **state)
{
    (void)state;
    add("a", 1, START_US);
    checkpoint();
    pd_auto(pd_audit_keys) pd_audit_keys *former = keys;
    pd_autofree char *fresh = pd_pki_new_key(NULL);
    keys = pd_audit_keys_parse(pd_arena_format(&arena, "%s%s", fresh, pd_audit_keys_public(former)),
                               &err);
    pd_auto(pd_audit_keys) pd_audit_keys *published =
        pd_audit_keys_parse(pd_audit_keys_public(keys), &err);
    assert_false(pd_audit_keys_can_sign(published) ||
                 strstr(pd_audit_keys_public(keys), "PRIVATE"));
    assert_true(verifies_with(published, export_after(0), NULL));
    assert_false(verifies_with(former, export_after(0), NULL));
}

static void a_flood_of_egress_pushes_out_nothing_else(void **state)
{
    (void)state;
    add("a", 1, START_US);
    add("e", 4500, START_US);
    add("bee", 3, START_US);
    for (int i = 0; i < 2; i++) {
        expire((struct audit_limit){DAY_US, 4}, (struct audit_limit){DAY_US, 3}, START_US);
        assert_holds(7, 0, 4503);
    }
    expire((struct audit_limit){DAY_US, 2}, FOR_EVER, START_US);
    assert_holds(5, 0, 4505);
    expire((struct audit_limit){1000, 9}, FOR_EVER, START_US + DAY_US);
    assert_holds(0, 0, 4510);
    assert_int_equal(query_number(db, "SELECT count(*) FROM audit_records"), 1);
    assert_int_equal(query_number(db, "SELECT egress_count + other_count FROM audit_tenants"), 0);
    checkpoint();
    add("e", 2, START_US + DAY_US);
    expire(FOR_EVER, (struct audit_limit){DAY_US, 1}, START_US + DAY_US);
    assert_holds(1, 0, 4511);
}

static void a_record_that_is_made_to_expire_leaves_word_of_that(void **state)
{
    (void)state;
    add("aaa", 1, START_US);
    run_sql(
        db,
        "UPDATE audit_records SET arrive_time = arrive_time - interval '9 days' WHERE position = "
        "1");
    expire((struct audit_limit){DAY_US / 1000, 9}, FOR_EVER, START_US);
    const pd_audit_event *event = audit_find(db, "red", 4, &arena, &err)->event;
    assert_string_equal(event->action, "damage_found");
    assert_contains(event->details[0]->value, "record 1 does not have its hash");
}

/* The positions of all records, with a bar between pages. */
static void assert_lists(struct audit_query query, const char *expected)
{
    pd_autobuffer pd_buffer text = {0};
    query.tenant_id = "red";
    query.size = query.size ? query.size : 100;
    for (struct audit_page page = {.has_more = true}; page.has_more; query.after = page.reached) {
        assert_ok(audit_read(db, &query, &page, &arena, &err), &err);
        for (size_t i = 0; i < page.count; i++)
            pd_buffer_printf(&text, "%s%ju", i ? " " : "", (uintmax_t)page.records[i]->position);
        pd_buffer_append_text(&text, page.has_more ? "|" : "");
    }
    assert_string_equal(pd_buffer_text(&text), expected);
}

static void each_filter_finds_its_records(void **state)
{
    (void)state;
    add("ae", 1, START_US);
    add("b", 1, START_US + DAY_US);
    pd_audit_event *tool = pd_audit_event_new(PD_AUDIT_KIND(TOOL), "called", START_US, &arena);
    tool->outcome = "denied";
    tool->secrets = (char *[]){"TOKEN"};
    tool->n_secrets = 1;
    tool->chain = pd_chain_begin("", (pd_chain_link){PD_LINK_KIND(USER), "ada %"}, &arena);
    add_one(tool);
    purge("a", 0);
    assert_lists((struct audit_query){.kinds = AUDIT_KINDS(COMMAND) | AUDIT_KINDS(LOG)}, "1 3 5");
    assert_lists((struct audit_query){.kinds = AUDIT_KINDS(SECRET_USE)}, "4");
    assert_lists((struct audit_query){.sandbox_id = "a"}, "1 5");
    assert_lists((struct audit_query){.action = "rUN"}, "2 3");
    assert_lists((struct audit_query){.outcome = "Denied"}, "4");
    assert_lists((struct audit_query){.actor = "ada %"}, "4");
    assert_lists((struct audit_query){.actor = "ada"}, "");
    assert_lists((struct audit_query){.start_us = START_US + DAY_US}, "3");
    assert_lists((struct audit_query){.end_us = START_US + DAY_US}, "2 4 5");
    assert_lists((struct audit_query){.position = 2, .newest_first = true}, "2");
    assert_lists((struct audit_query){.skip_purged = true, .size = 3}, "2 3 4|5");
    const Paddock__V1__AuditRecord *purged = audit_find(db, "red", 1, &arena, &err);
    assert_true(purged->purged && purged->event->n_details == 0);
    assert_int_equal(purged->event->kind, PD_AUDIT_KIND(COMMAND));
    assert_null(audit_find(db, "blue", 1, &arena, &err));
}

static void a_long_log_is_searched_a_window_at_a_time(void **state)
{
    (void)state;
    add("ab", 1, START_US);
    run_sql(db, "UPDATE audit_tenants SET last_position = 300000");
    add("b", 1, START_US);
    run_sql(db, "UPDATE audit_tenants SET last_position = 90000000");
    add("a", 1, START_US);
    assert_lists((struct audit_query){.actor = "a"}, "1||90000001");
    assert_lists((struct audit_query){.actor = "a", .newest_first = true}, "90000001||1");
    assert_lists((struct audit_query){.sandbox_id = "b"}, "2|300001|");
}

static audit_note *note(char *deed_id, char *outcome, bool provisional)
{
    audit_note *made = pd_message_new(&arena, &paddock__internal__v1__audit_note__descriptor);
    made->tenant_id = "red";
    made->deed_id = deed_id;
    made->provisional = provisional;
    made->event = pd_audit_event_new(PD_AUDIT_KIND(TOOL), deed_id, START_US, &arena);
    made->event->outcome = outcome;
    return made;
}

static void a_deed_has_one_record_and_one_that_never_ends_has_one_too(void **state)
{
    (void)state;
    audit_note *first[] = {note("quick", "", true), note("slow", "", true), note("lost", "", true),
                           note("quick", "ok", false)};
    audit_note *second[] = {note("slow", "ok", false)};
    assert_ok(deeds_store(db, "s", "1", first, PD_COUNT(first), START_US, &err), &err);
    assert_ok(deeds_record_overdue(db, START_US, START_US, &err), &err);
    for (int i = 0; i < 2; i++) {
        assert_ok(deeds_store(db, "s", "2", second, 1, START_US, &err), &err);
        assert_ok(deeds_store(db, "s", "1", first, PD_COUNT(first), START_US, &err), &err);
        assert_ok(deeds_record_overdue(db, START_US + 1, START_US, &err), &err);
    }
    assert_lists((struct audit_query){.outcome = "ok"}, "1 2");
    assert_lists((struct audit_query){.action = "lost", .outcome = "unknown"}, "3");
    assert_holds(3, 0, 0);
}

static int setup(void **state)
{
    (void)state;
    pd_autofree char *pem = pd_pki_new_key(NULL);
    keys = pd_audit_keys_parse(pem, NULL);
    db = postgres_pool(2, 60000, 60000);
    return pd_db_migrate(db, &governor_schema, NULL);
}

static int teardown(void **state)
{
    (void)state;
    run_sql(db, "TRUNCATE audit_records, audit_tenants, audit_deeds, egress_batches");
    pd_db_free(db);
    pd_audit_keys_free(keys);
    pd_arena_done(&arena);
    return 0;
}

#define with_tables(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_tables(no_part_of_a_line_can_be_changed),
        with_tables(no_line_can_be_removed_repeated_or_moved_and_no_end_cut),
        with_tables(a_cut_cannot_be_hidden_by_another_heading_or_seal),
        with_tables(an_export_that_an_editor_has_saved_verifies),
        with_tables(an_event_goes_only_by_a_purge_that_is_on_record),
        with_tables(a_purge_during_an_export_is_within_it),
        with_tables(an_expiry_during_an_export_ends_it),
        with_tables(changes_to_the_table_show_in_its_export),
        with_tables(a_log_that_is_written_anew_contradicts_what_was_signed),
        with_tables(former_keys_verify_and_strangers_do_not),
        with_tables(a_flood_of_egress_pushes_out_nothing_else),
        with_tables(a_record_that_is_made_to_expire_leaves_word_of_that),
        with_tables(each_filter_finds_its_records),
        with_tables(a_long_log_is_searched_a_window_at_a_time),
        with_tables(a_deed_has_one_record_and_one_that_never_ends_has_one_too),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
