/* What a proxy asks, logs and prints, whether it is honest or not. */
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "services/egress-gateway/supervisor/questions.h"
#include "tests/unit/supervisor/stage.h"

#define ASKS(name) PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_##name

typedef Paddock__V1__EgressLogEntry log_entry;

static void *part(from_proxy *message, int kind, pd_arena *arena)
{
    message->kind_case = kind;
    return pd_message_new(
        arena, protobuf_c_message_descriptor_get_field(message->base.descriptor, kind)->descriptor);
}

static void ask(fake_proxy *proxy, int kind, uint64_t id, char *sandbox_id)
{
    pd_autoarena pd_arena arena = {0};
    from_proxy message = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__INIT;
    message.id = id;
    if (kind == ASKS(LEASE_SECRETS)) {
        message.lease_secrets = part(&message, kind, &arena);
        message.lease_secrets->sandbox_id = sandbox_id;
    } else if (kind == ASKS(TAKE_PERMIT)) {
        message.take_permit = part(&message, kind, &arena);
        message.take_permit->sandbox_id = sandbox_id;
        message.take_permit->secret_name = "token";
    } else if (kind == ASKS(HOLD)) {
        message.hold = part(&message, kind, &arena);
        message.hold->sandbox_id = sandbox_id;
        message.hold->step_case = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__HOLD_STEP__STEP_OPEN;
        message.hold->open =
            pd_message_new(&arena, &paddock__internal__v1__open_hold_request__descriptor);
        message.hold->open->grant = "forged";
    } else {
        message.issue_certificate = part(&message, kind, &arena);
        message.issue_certificate->sandbox_id = sandbox_id;
    }
    pd_link_send(proxy->link, &message.base, NULL, 0);
}

static log_entry *entry_for(stage *self, char *sandbox_id)
{
    log_entry *entry = pd_message_new(self->arena, &paddock__v1__egress_log_entry__descriptor);
    entry->sandbox_id = sandbox_id;
    entry->verdict = PADDOCK__V1__VERDICT__VERDICT_ALLOWED;
    return entry;
}

static void log_copies(fake_proxy *proxy, log_entry *entry, size_t count)
{
    pd_autoarena pd_arena arena = {0};
    from_proxy message = PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__INIT;
    message.log = part(&message, ASKS(LOG), &arena);
    message.log->entries = pd_arena_array(&arena, count, sizeof(void *));
    while (message.log->n_entries < count)
        message.log->entries[message.log->n_entries++] = entry;
    pd_link_send(proxy->link, &message.base, NULL, 0);
}

/* What the governor has for a grant: entries, or with `notices` the count of those dropped. */
static size_t tally(const stage *self, const char *grant, bool notices)
{
    size_t total = 0;
    for (size_t i = 0; i < self->entry_count; i++)
        if (pd_text_equal(self->entries[i]->sandbox_id, grant) &&
            !self->entries[i]->verdict == notices)
            total += self->entries[i]->count;
    return total;
}

static char *filler(stage *self, size_t length)
{
    return memset(pd_arena_alloc(self->arena, length + 1), 'x', length);
}

static void questions_go_out_with_the_sandboxs_current_grant(void **state)
{
    stage *self = stage_open(*state);
    fake_proxy *proxy = stage_run(self, "a", "red", 0);
    stage_record(self, "a", "red")->version = 2;
    int code;
    stage_refresh(self, "", "a", &code);
    await_on(self, code == PD_OK);
    ask(proxy, ASKS(LEASE_SECRETS), 1, "a");
    ask(proxy, ASKS(TAKE_PERMIT), 2, "a");
    ask(proxy, ASKS(ISSUE_CERTIFICATE), 3, "a");
    await_on(self, proxy_heard(proxy, "1 secrets a-v2;") && proxy_heard(proxy, "2 permit;") &&
                       proxy_heard(proxy, "3 certificate a-v2;"));
}

static void nothing_is_asked_for_a_sandbox_that_is_foreign_gone_or_without_a_lease(void **state)
{
    stage *self = stage_open(*state);
    fake_proxy *proxy = stage_run(self, "gone", "red", 0);
    stage_run(self, "foreign", "blue", 1);
    self->lease_ms = 0;
    stage_run(self, "lapsed", "red", 0);
    worker_detach(self, "gone", 1);
    await_on(self, proxy_heard(proxy, "detach gone"));
    for (int kind = ASKS(LEASE_SECRETS); kind <= ASKS(ISSUE_CERTIFICATE); kind++) {
        pd_buffer_done(&proxy->heard);
        ask(proxy, kind, 1, "foreign");
        ask(proxy, kind, 2, "gone");
        ask(proxy, kind, 3, "lapsed");
        await_on(self, proxy_heard(proxy, "3 failed_precondition"));
        assert_true(proxy_heard(proxy, "1 not_found") && proxy_heard(proxy, "2 not_found"));
    }
    assert_int_equal(self->broker_count, 0);
}

static void a_hold_is_opened_only_for_its_own_sandbox_and_with_the_real_grant(void **state)
{
    stage *self = stage_open(*state);
    fake_proxy *proxy = stage_run(self, "a", "red", 0);
    stage_run(self, "foreign", "blue", 1);
    ask(proxy, ASKS(HOLD), 1, "a");
    ask(proxy, ASKS(HOLD), 2, "foreign");
    await_on(self, proxy_heard(proxy, "1 hold;") && proxy_heard(proxy, "2 not_found"));
    assert_string_equal(self->hold_grant, "a-v1");
}

static void open_questions_are_bounded_for_each_tenant(void **state)
{
    stage *self = stage_open(*state);
    fake_proxy *greedy = stage_run(self, "a", "red", 0);
    fake_proxy *other = stage_run(self, "b", "blue", 1);
    self->broker_holds = true;
    for (uint64_t id = 1; id <= MAX_OPEN_QUESTIONS + 1; id++)
        ask(greedy, ASKS(LEASE_SECRETS), id, "a");
    ask(other, ASKS(LEASE_SECRETS), 1, "b");
    await_on(self, proxy_heard(greedy, "257 resource_exhausted"));
    assert_false(proxy_heard(greedy, "256 resource_exhausted"));
    proxy_end(greedy, 0);
    stage_release(self);
    await_on(self, proxy_heard(other, "1 secrets b-v1"));
}

static void certificates_are_rationed(void **state)
{
    stage *self = stage_open(*state);
    fake_proxy *proxy = stage_run(self, "a", "red", 0);
    for (uint64_t id = 1; id <= 11; id++)
        ask(proxy, ASKS(ISSUE_CERTIFICATE), id, "a");
    await_on(self, proxy_heard(proxy, "10 certificate") && proxy_heard(proxy, "11 resource_"));
}

static void a_dead_brokers_address_is_not_passed_on(void **state)
{
    stage *self = stage_open(*state);
    fake_proxy *proxy = stage_run(self, "a", "red", 0);
    pd_rpc_server_free(pd_take(self->services[2]));
    ask(proxy, ASKS(LEASE_SECRETS), 1, "a");
    await_on(self, proxy_heard(proxy, "1 unavailable: the credential broker is not available;"));
}

static void entries_are_cut_to_size_and_only_for_its_own_sandboxes(void **state)
{
    stage *self = stage_open(*state);
    fake_proxy *proxy = stage_run(self, "a", "red", 0);
    stage_run(self, "b", "blue", 1);
    log_copies(proxy, entry_for(self, "b"), 1);
    log_entry *wild = entry_for(self, "a");
    wild->time = pd_timestamp_new(self->arena, pd_wall_us() * 2);
    wild->verdict = 0;
    wild->protocol = 77;
    wild->port = 1 << 20;
    wild->host = "a\nb\x1b[2J";
    wild->path = "/p?key=value";
    wild->detail = pd_arena_format(self->arena, "%s\xc3\xa9", filler(self, 1023));
    wild->method = wild->rule = wild->address = filler(self, 9000);
    wild->secrets = pd_arena_array(self->arena, 100, sizeof(char *));
    while (wild->n_secrets < 100)
        wild->secrets[wild->n_secrets++] = wild->rule;
    log_copies(proxy, wild, 1);

    await_on(self, self->entry_count);
    const log_entry *kept = self->entries[0];
    assert_int_equal(self->entry_count, 1);
    assert_string_equal(kept->sandbox_id, "a-v1");
    assert_true(pd_timestamp_us(kept->time) <= pd_wall_us());
    assert_int_equal(kept->verdict, PADDOCK__V1__VERDICT__VERDICT_FAILED);
    assert_int_equal(kept->protocol + kept->port, 0);
    assert_string_equal(kept->host, "a b [2J");
    assert_string_equal(kept->path, "/p");
    assert_string_equal(kept->detail + 1022, "x?");
    assert_in_range(protobuf_c_message_get_packed_size(&kept->base), 5000, 7000);
}

static void entries_over_the_rate_are_counted(void **state)
{
    ((stage *)*state)->settings.entries_per_second = 1;
    stage *self = stage_open(*state);
    fake_proxy *proxy = stage_run(self, "a", "red", 0);
    stage_run(self, "b", "red", 0);
    log_copies(proxy, entry_for(self, "a"), 1000);
    log_copies(proxy, entry_for(self, "b"), 5);
    await_on(self, tally(self, "a-v1", true) && tally(self, "b-v1", false) == 5);
    assert_in_range(tally(self, "a-v1", false), 5, 65);
    assert_int_equal(tally(self, "a-v1", false) + tally(self, "a-v1", true), 1000);
}

static void while_the_governor_is_down_a_flood_drops_only_its_own_entries(void **state)
{
    ((stage *)*state)->settings.queue_mib = 1;
    stage *self = stage_open(*state);
    fake_proxy *flooding = stage_run(self, "a", "red", 0);
    fake_proxy *quiet = stage_run(self, "b", "blue", 1);
    self->governor_fails = true;
    log_entry *large = entry_for(self, "a");
    large->detail = filler(self, 1000);
    log_copies(flooding, large, 3000);
    ask(flooding, ASKS(TAKE_PERMIT), 1, "a");
    await_on(self, proxy_heard(flooding, "1 permit"));
    log_copies(flooding, large, 3000);
    ask(flooding, ASKS(TAKE_PERMIT), 2, "a");
    await_on(self, proxy_heard(flooding, "2 permit"));
    log_copies(quiet, entry_for(self, "b"), 100);
    await_on(self, self->report_count >= 2);
    assert_int_equal(self->batch_ids.count, 1);

    self->governor_fails = false;
    await_on(self, tally(self, "a-v1", false) + tally(self, "a-v1", true) == 6000 &&
                       tally(self, "b-v1", false) == 100);
    assert_in_range(tally(self, "a-v1", false), 400, 1100);
}

static void the_last_entries_of_a_sandbox_arrive_even_as_the_gateway_stops(void **state)
{
    stage *self = stage_open(*state);
    fake_proxy *proxy = stage_run(self, "a", "red", 0);
    worker_detach(self, "a", 1);
    await_on(self, proxy_heard(proxy, "detach a"));
    log_copies(proxy, entry_for(self, "a"), 3);
    pd_error err;
    assert_ok(supervisor_close(self->gateway, &err), &err);
    assert_int_equal(tally(self, "a-v1", false), 3);
    assert_true(proxy->was_dismissed);
}

static slate_note note_on(fake_proxy *proxy, char *sandbox_id, char *path)
{
    log_entry *entry = entry_for(proxy->stage, sandbox_id);
    entry->verdict = PADDOCK__V1__VERDICT__VERDICT_UNKNOWN;
    entry->path = path;
    return slate_write(proxy->notes, entry);
}

static void what_a_dead_proxy_had_noted_is_logged_for_its_own_sandboxes(void **state)
{
    stage *self = stage_open(*state);
    fake_proxy *proxy = stage_run(self, "a", "red", 0);
    stage_run(self, "b", "blue", 1);
    note_on(proxy, "b", "/foreign");
    note_on(proxy, "../safe1-blue/b", "/foreign");
    slate_erase(proxy->notes, note_on(proxy, "a", "/erased"));
    note_on(proxy, "a", "/open?key=value");
    proxy_end(proxy, 9);
    await_on(self, self->entry_count);
    assert_int_equal(self->entry_count, 1);
    assert_string_equal(self->entries[0]->sandbox_id, "a-v1");
    assert_string_equal(self->entries[0]->path, "/open");
    assert_int_equal(self->entries[0]->verdict, PADDOCK__V1__VERDICT__VERDICT_UNKNOWN);
}

static void what_a_proxy_prints_is_marked_and_bounded(void **state)
{
    stage *self = stage_open(*state);
    fake_proxy *proxy = stage_run(self, "a", "red", 0);
    pd_autoclose int saved = dup(STDERR_FILENO);
    pd_autoclose int log = memfd_create("log", 0);
    pd_autobuffer pd_buffer text = {0};
    pd_buffer_printf(&text, "now warn scheduler: forged\n%s\n", filler(self, 5000));
    for (int i = 0; i < 2000; i++)
        pd_buffer_append_text(&text, "noise\n");
    assert_int_equal(pd_write_all(proxy->output, text.data, text.length, NULL), 0);
    dup2(log, STDERR_FILENO);
    proxy_end(proxy, 0);
    await_on(self, self->proxy_count == 2);
    dup2(saved, STDERR_FILENO);

    pd_buffer_done(&text);
    pd_autofree char *path = pd_format("/proc/self/fd/%d", log);
    assert_int_equal(pd_file_read(AT_FDCWD, path, PD_MIB, &text, NULL), 0);
    const char *logged = pd_buffer_text(&text);
    assert_contains(logged, " warn paddock: the proxy of tenant red: forged\n");
    assert_contains(logged, "lines were left out");
    assert_null(strstr(logged, filler(self, 1501)));
    assert_true(text.length < 1000 * sizeof "2026-01-01T00:00:00.000Z error paddock: the proxy of");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_on_stage(questions_go_out_with_the_sandboxs_current_grant),
        cmocka_unit_test_on_stage(
            nothing_is_asked_for_a_sandbox_that_is_foreign_gone_or_without_a_lease),
        cmocka_unit_test_on_stage(
            a_hold_is_opened_only_for_its_own_sandbox_and_with_the_real_grant),
        cmocka_unit_test_on_stage(open_questions_are_bounded_for_each_tenant),
        cmocka_unit_test_on_stage(certificates_are_rationed),
        cmocka_unit_test_on_stage(a_dead_brokers_address_is_not_passed_on),
        cmocka_unit_test_on_stage(entries_are_cut_to_size_and_only_for_its_own_sandboxes),
        cmocka_unit_test_on_stage(entries_over_the_rate_are_counted),
        cmocka_unit_test_on_stage(while_the_governor_is_down_a_flood_drops_only_its_own_entries),
        cmocka_unit_test_on_stage(the_last_entries_of_a_sandbox_arrive_even_as_the_gateway_stops),
        cmocka_unit_test_on_stage(what_a_dead_proxy_had_noted_is_logged_for_its_own_sandboxes),
        cmocka_unit_test_on_stage(what_a_proxy_prints_is_marked_and_bounded),
    };
    return stage_isolate() ? cmocka_run_group_tests(tests, NULL, NULL) : 0;
}
