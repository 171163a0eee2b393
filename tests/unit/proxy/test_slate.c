/* What a gateway finds on a slate, at each moment at which its proxy could die. */
#include "services/egress-gateway/base/slate.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "common/message/enum.h"
#include "services/egress-gateway/base/logbook.h"
#include "tests/unit/unit.h"

typedef Paddock__V1__EgressLogEntry log_entry;

static int file;
static slate *notes;
static uplink *gateway;
static sandbox owner;
static uint64_t last_message_id;

static void hear(void *user, const Paddock__Internal__V1__ProxyToGateway *message)
{
    (void)user;
    last_message_id = message->id;
}

static log_entry entry_of(const char *path)
{
    log_entry entry = PADDOCK__V1__EGRESS_LOG_ENTRY__INIT;
    entry.path = (char *)path;
    entry.verdict = PADDOCK__V1__VERDICT__VERDICT_ALLOWED;
    return entry;
}

static void make_request(const char *path)
{
    log_entry entry = entry_of(path);
    slate_note note = 0;
    sandbox_note(&owner, &entry, &note);
    sandbox_log(&owner, &entry);
    sandbox_drop_note(&owner, &note);
}

static void describe(void *text, const log_entry *entry)
{
    assert_string_equal(entry->sandbox_id, "one");
    pd_buffer_printf(text, "%.8s %s %d;", entry->path,
                     pd_enum_word_of(&paddock__v1__verdict__descriptor, (int)entry->verdict).text,
                     (int)entry->count);
}

static void assert_left(const char *expected)
{
    pd_autobuffer pd_buffer text = {0};
    slate_read(file, describe, &text);
    assert_string_equal(pd_buffer_text(&text), expected);
}

static void a_request_is_there_once_until_the_gateway_has_it(void **state)
{
    (void)state;
    log_entry entry = entry_of("/a");
    slate_note note = 0;
    sandbox_note(&owner, &entry, &note);
    sandbox_note(&owner, &entry, &note);
    assert_left("/a unknown 1;");
    sandbox_log(&owner, &entry);
    sandbox_drop_note(&owner, &note);
    make_request("/a");
    assert_left("/a allowed 2;");
    logbook_flush(owner.logbook);
    assert_left("/a allowed 2;");
    uint64_t taken = last_message_id;
    make_request("/b");
    logbook_flush(owner.logbook);
    slate_mark_taken(file, taken);
    assert_left("/b allowed 1;");
}

static void steady_traffic_needs_no_more_of_the_disk(void **state)
{
    (void)state;
    struct stat before, after;
    assert_int_equal(fstat(file, &before), 0);
    for (int second = 0; second < 500; second++) {
        for (const char *path = "abcdefghij"; *path; path++)
            make_request(path);
        logbook_flush(owner.logbook);
        slate_mark_taken(file, last_message_id);
    }
    assert_left("");
    assert_int_equal(fstat(file, &after), 0);
    assert_int_equal(after.st_blocks, before.st_blocks);
}

static void the_largest_entry_is_kept_in_brief(void **state)
{
    (void)state;
    char text[2000] = {0}, *secrets[64];
    log_entry entry = entry_of(memset(text, 'x', sizeof text - 1));
    entry.host = entry.address = entry.method = entry.rule = entry.detail = text;
    for (entry.secrets = secrets; entry.n_secrets < PD_COUNT(secrets);)
        secrets[entry.n_secrets++] = text;
    sandbox_log(&owner, &entry);
    assert_left("xxxxxxxx allowed 1;");
}

static int setup(void **state)
{
    (void)state;
    file = memfd_create("slate", 0);
    if (slate_prepare(file, NULL) < 0 || !(notes = slate_map(file, NULL)))
        return -1;
    owner.loop = pd_loop_new();
    gateway = uplink_new(owner.loop, hear, NULL);
    owner.logbook = logbook_new(owner.loop, "one", gateway, notes);
    return 0;
}

static int teardown(void **state)
{
    (void)state;
    logbook_free(owner.logbook);
    uplink_free(gateway);
    pd_loop_free(owner.loop);
    slate_free(notes);
    pd_close(&file);
    return 0;
}

#define with_slate(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_slate(a_request_is_there_once_until_the_gateway_has_it),
        with_slate(steady_traffic_needs_no_more_of_the_disk),
        with_slate(the_largest_entry_is_kept_in_brief),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
