/* What gets into a sandbox's log, as the host receives it. */
#include <stdlib.h>

#include "paddock/internal/v1/monitor.pb-c.h"
#include "services/guest-agent/monitor/command_log.h"
#include "services/guest-agent/monitor/outbox.h"
#include "services/guest-agent/monitor/redact.h"
#include "tests/unit/scratch.h"

#define SECRET "s3cr3t-v4lue"

static struct {
    pd_arena arena;
    struct agent agent;
    pd_stream *host;
    Command command;
    struct command_log log;
} t;

static int setup(void **state)
{
    (void)state;
    ActivateRequest sandbox = PADDOCK__INTERNAL__V1__ACTIVATE_REQUEST__INIT;
    pd_message_put(&sandbox.base, "env", "TOKEN", SECRET, &t.arena);
    t.agent = (struct agent){.loop = pd_loop_new(), .defaults = defaults_new(&sandbox, false)};
    t.agent.outbox = outbox_new(t.agent.loop);
    struct call *call = pd_new(struct call);
    call->agent = &t.agent;
    pd_list_init(&call->link);
    pd_stream_pair(t.agent.loop, &t.host, &call->stream);
    serve_monitor_guest(call);
    t.command = (Command)PADDOCK__V1__COMMAND__INIT;
    command_log_init(&t.log, &(struct call){&t.agent, .defaults = t.agent.defaults}, &t.command);
    return 0;
}

static int teardown(void **state)
{
    (void)state;
    command_log_done(&t.log);
    outbox_free(t.agent.outbox);
    pd_stream_cancel(t.host);
    defaults_unref(t.agent.defaults);
    pd_loop_free(t.agent.loop);
    pd_arena_done(&t.arena);
    return 0;
}

/* The messages since the last time, each with a bar after it. */
static const char *received(void)
{
    pd_autobuffer pd_buffer text = {0};
    Paddock__Internal__V1__MonitorGuestResponse *report;
    for (outbox_flush(t.agent.outbox);
         pd_stream_receive(t.host, &paddock__internal__v1__monitor_guest_response__descriptor,
                           &t.arena, &report) == PD_STREAM_MESSAGE;
         outbox_send(t.agent.outbox)) {
        assert_true(report->n_entries <= PD_MAX_GUEST_LOG_ENTRIES);
        assert_true(!report->metrics || pd_metrics_are_sane(report->metrics));
        for (size_t i = 0; i < report->n_entries; i++) {
            assert_true(pd_log_entry_suits_guest(report->entries[i]));
            pd_buffer_printf(&text, "%s|", report->entries[i]->message);
        }
    }
    return pd_arena_strdup(&t.arena, pd_buffer_text(&text));
}

static void write_output(bool attached, const char *text)
{
    command_log_output(&t.log, false, attached, text, strlen(text));
}

static void test_values_are_hidden_however_they_lie(void **state)
{
    (void)state;
    static const char *const variables[][2] = {
        {"A", "abcdef"}, {"B", "defghi"}, {"IN", "bcde"}, {"ON", "1"}, {"PEM", "first\r\nsecond"}};
    static const char *const cases[][2] = {
        {"abcdef, 1", "${A}, 1"},          {"xbcdex", "x${IN}x"},
        {"abcdefghi", "${A}${B}"},         {"abc", "abc"},
        {"second first", "${PEM} ${PEM}"}, {"", ""},
    };
    for (size_t i = 0; i < PD_COUNT(variables); i++)
        pd_message_put(&t.command.base, "env", variables[i][0], variables[i][1], &t.arena);
    pd_string_map env = PD_STRING_MAP(&t.command, env);
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_string_equal(redact(cases[i][0], strlen(cases[i][0]), false, &env, 1, &t.arena),
                            cases[i][1]);
    assert_string_equal(redact("x\0abc", 5, true, &env, 1, &t.arena), "x?");
}

static void test_no_part_of_a_value_is_logged_wherever_a_line_is_split(void **state)
{
    (void)state;
    const char *line = "a " SECRET " b\r\n";
    for (int at = 1; line[at]; at++) {
        const char *start = pd_arena_copy(&t.arena, line, (size_t)at);
        write_output(false, start);
        write_output(false, line + at);
        assert_string_equal(received(), "a ${TOKEN} b|");
        for (int attached_first = 0; attached_first <= 1; attached_first++) {
            write_output(attached_first, start);
            write_output(!attached_first, line + at);
            write_output(false, "next\n");
            assert_string_equal(received(), "next|");
        }
    }
}

static void test_no_part_of_a_value_is_logged_wherever_a_long_line_is_cut(void **state)
{
    (void)state;
    t.command.n_argv = 1;
    for (int padding = PD_MAX_LOG_MESSAGE - 30; padding < PD_MAX_LOG_MESSAGE + 5; padding++) {
        char *line = pd_arena_format(&t.arena, "%0*d" SECRET SECRET SECRET "\n", padding, 0);
        write_output(false, line);
        t.command.argv = (ProtobufCBinaryData[]){pd_bytes_of(line)};
        command_log_started(&t.log, 1);
        const char *text = received();
        assert_contains(text, "|started: 000");
        assert_null(strstr(text, "0s"));
        assert_null(strstr(text, "lue"));
    }
}

static void test_a_flood_is_counted_and_leaves_room_for_commands(void **state)
{
    (void)state;
    enum { LINES = 100000 };
    char *flood = pd_arena_alloc(&t.arena, 2 * LINES + 1);
    for (size_t i = 0; i < LINES; i++)
        memcpy(flood + 2 * i, (char[]){'y', '\n'}, 2);
    write_output(false, flood);
    command_log_started(&t.log, 1);
    const char *text = received();
    size_t logged = strspn(text, "y|");
    assert_in_range(logged, 2000, LINES);
    assert_contains(
        text + logged,
        pd_arena_format(&t.arena, "started: |dropped %zu bytes of output", 2 * LINES - logged));
}

static void test_a_restore_forgets_what_was_queued(void **state)
{
    (void)state;
    write_output(false, "of the parent\n");
    outbox_reset(t.agent.outbox);
    write_output(false, "unfinished");
    assert_string_equal(received(), "");
    command_log_output_end(&t.log, false);
    assert_string_equal(received(), "unfinished|");
}

#define with_agent(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_agent(test_values_are_hidden_however_they_lie),
        with_agent(test_no_part_of_a_value_is_logged_wherever_a_line_is_split),
        with_agent(test_no_part_of_a_value_is_logged_wherever_a_long_line_is_cut),
        with_agent(test_a_flood_is_counted_and_leaves_room_for_commands),
        with_agent(test_a_restore_forgets_what_was_queued),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
