#include "services/guest-agent/monitor/command_log.h"

#include <string.h>

#include "common/base/clock.h"
#include "services/guest-agent/monitor/outbox.h"
#include "services/guest-agent/monitor/redact.h"

#define COMMAND PD_LOG_ENTRY_SOURCE(COMMAND)
#define OUTPUT PD_LOG_ENTRY_SOURCE(OUTPUT)
/* Of the command line, in the entry that says how it ended. */
enum { REMINDER_LENGTH = 120 };

void command_log_init(struct command_log *log, const struct call *call, const Command *command)
{
    /* Warm's commands are logged, so that this code has run before. Activate then drops that. */
    if (!call->internal || !call->agent->activated)
        *log = (struct command_log){call->agent, command, defaults_ref(call->defaults)};
}

void command_log_done(struct command_log *log)
{
    defaults_unref(log->defaults);
    for (size_t i = 0; i < PD_COUNT(log->lines); i++)
        pd_buffer_done(&log->lines[i].text);
}

/* In a fork, the sandbox's variables are no longer those that the command started with. */
static char *hide_values(const struct command_log *log, pd_buffer *text, size_t limit,
                         pd_arena *arena)
{
    const ActivateRequest *then = log->defaults->given, *now = log->agent->defaults->given;
    const pd_string_map environments[] = {
        PD_STRING_MAP(log->command, env),  PD_STRING_MAP(then, env),
        PD_STRING_MAP(then, template_env), PD_STRING_MAP(now, env),
        PD_STRING_MAP(now, template_env),
    };
    bool cut = text->length > limit;
    char *safe = redact(pd_buffer_text(text), PD_MIN(text->length, limit), cut, environments,
                        then == now ? 3 : PD_COUNT(environments), arena);
    return cut ? pd_arena_format(arena, "%s...", safe) : safe;
}

/* For reading only: escapes would hide a value from the search for it. */
static char *command_line(const struct command_log *log, size_t limit, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    for (size_t i = 0; i < log->command->n_argv && text.length <= limit; i++) {
        ProtobufCBinaryData word = log->command->argv[i];
        size_t length = PD_MIN(word.len, limit + 1);
        const char *quote = length == 0 || memchr(word.data, ' ', length) ? "'" : "";
        pd_buffer_printf(&text, "%s%s", i ? " " : "", quote);
        pd_buffer_append(&text, word.data, length);
        pd_buffer_append_text(&text, quote);
    }
    return hide_values(log, &text, limit, arena);
}

static bool admit(const struct command_log *log)
{
    return log->agent && outbox_admit(log->agent->outbox, COMMAND, 1);
}

void command_log_refused(struct command_log *log, const pd_error *cause)
{
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer text = {0};
    if (!admit(log))
        return;
    /* The message may have been cut within a value, so it is cut here too, before that place. */
    pd_buffer_append_text(&text, cause->message);
    char *message = pd_arena_format(&arena, "could not start: %s",
                                    hide_values(log, &text, sizeof cause->message / 2, &arena));
    outbox_add(log->agent->outbox,
               pd_log_entry_new(&arena, COMMAND, PD_LOG_ENTRY_LEVEL(WARN), "refused", message));
    outbox_send(log->agent->outbox);
}

void command_log_started(struct command_log *log, pid_t pid)
{
    pd_autoarena pd_arena arena = {0};
    log->pid = pid;
    log->start_ms = pd_monotonic_ms();
    if (!admit(log))
        return;
    char *message =
        pd_arena_format(&arena, "started: %s", command_line(log, PD_MAX_LOG_MESSAGE, &arena));
    pd_log_entry *entry =
        pd_log_entry_new(&arena, COMMAND, PD_LOG_ENTRY_LEVEL(INFO), "started", message);
    pd_log_entry_put_number(entry, "pid", pid, &arena);
    pd_log_entry_put(entry, "user", defaults_user(log->defaults, log->command->user), &arena);
    outbox_add(log->agent->outbox, entry);
}

static const char *describe_exit(const ExitStatus *exit, pd_arena *arena)
{
    if (exit->timed_out)
        return "timed out";
    if (exit->out_of_memory && exit->code != 0)
        return "ran out of memory";
    return exit->signal ? pd_arena_format(arena, "ended by signal %d", (int)exit->signal)
                        : pd_arena_format(arena, "exited with code %d", (int)exit->code);
}

void command_log_ended(struct command_log *log, const ExitStatus *exit)
{
    pd_autoarena pd_arena arena = {0};
    if (!log->pid || !admit(log))
        return;
    char *message = pd_arena_format(&arena, "%s: %s", describe_exit(exit, &arena),
                                    command_line(log, REMINDER_LENGTH, &arena));
    pd_log_entry *entry = pd_log_entry_new(
        &arena, COMMAND, exit->code ? PD_LOG_ENTRY_LEVEL(WARN) : PD_LOG_ENTRY_LEVEL(INFO), "exited",
        message);
    pd_log_entry_put_number(entry, "pid", log->pid, &arena);
    pd_log_entry_put_number(entry, "exit_code", exit->code, &arena);
    if (exit->signal)
        pd_log_entry_put_number(entry, "signal", exit->signal, &arena);
    pd_log_entry_put_number(entry, "duration_ms", pd_monotonic_ms() - log->start_ms, &arena);
    outbox_add(log->agent->outbox, entry);
    outbox_send(log->agent->outbox);
}

/* Empties the line. If the log has no room for it, the `rest` of the bytes at hand go with it. */
static bool log_line(struct command_log *log, bool is_stderr, size_t rest)
{
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer text = pd_buffer_take(&log->lines[is_stderr].text);
    if (!outbox_admit(log->agent->outbox, OUTPUT, text.length + rest))
        return false;
    while (text.length &&
           (text.data[text.length - 1] == '\n' || text.data[text.length - 1] == '\r'))
        pd_buffer_truncate(&text, text.length - 1);
    pd_log_entry *entry = pd_log_entry_new(&arena, OUTPUT, PD_LOG_ENTRY_LEVEL(INFO), "output",
                                           hide_values(log, &text, PD_MAX_LOG_MESSAGE - 3, &arena));
    pd_log_entry_put_number(entry, "pid", log->pid, &arena);
    pd_log_entry_put(entry, "stream", is_stderr ? "stderr" : "stdout", &arena);
    outbox_add(log->agent->outbox, entry);
    return true;
}

/* Only whole lines and the starts of long ones are logged, since the end of a value would not be
 * recognized. A terminal is left out: it echoes what is typed. */
void command_log_output(struct command_log *log, bool is_stderr, bool attached, const char *data,
                        size_t length)
{
    if (!log->agent || log->command->terminal || length == 0)
        return;
    struct output_line *line = &log->lines[is_stderr];
    const char *end = data + length;
    for (bool wanted = !attached; wanted && data < end;) {
        const char *newline = memchr(data, '\n', (size_t)(end - data));
        const char *next = newline ? newline + 1 : end;
        if (!line->skipping) {
            size_t room = PD_MAX_LOG_MESSAGE - line->text.length;
            pd_buffer_append(&line->text, data, PD_MIN((size_t)(next - data), room));
            line->skipping = newline || line->text.length == PD_MAX_LOG_MESSAGE;
            wanted = !line->skipping || log_line(log, is_stderr, (size_t)(end - next));
        }
        line->skipping &= !newline;
        data = next;
    }
    if (data < end) {
        pd_buffer_done(&line->text);
        line->skipping = end[-1] != '\n';
    }
}

void command_log_output_end(struct command_log *log, bool is_stderr)
{
    if (log->lines[is_stderr].text.length)
        log_line(log, is_stderr, 0);
}
