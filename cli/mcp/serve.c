/* The command `mcp`: Paddock's tools on stdin and stdout. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "cli/client/sandboxes.h"
#include "cli/commands.h"
#include "cli/exec/local_io.h"
#include "cli/frame/interrupt.h"
#include "common/mcp/stdio.h"
#include "common/toolbox/toolbox.h"

/* For killing the commands that are running when it has to stop. */
enum { FAREWELL_MS = 5000 };

/* Beyond this, no more requests are read until the client has read its answers. */
#define MAX_UNSENT (8 * PD_MIB)

struct server {
    pd_toolbox tools;
    pd_mcp_stdio *connection;
    local_io *io;
    local_job reading, writing;
    pd_buffer unsent;
    bool input_ended;
    bool stopping;
    pd_error failure;
};

static pd_stream *open_call(void *api, const pd_method *method)
{
    return client_stream(api, method);
}

static void queue_line(void *tools, const void *line, size_t length)
{
    pd_buffer_append(&PD_CONTAINER(tools, struct server, tools)->unsent, line, length);
}

static void on_read(void *user)
{
    struct server *self = user;
    if (self->reading.error)
        pd_error_set_errno(&self->failure, self->reading.error, "cannot read the input");
    self->input_ended = self->reading.data.length == 0;
    if (!self->stopping)
        pd_mcp_stdio_feed(self->connection, self->reading.data.data, self->reading.data.length);
}

/* A client that has closed its end has only left. */
static void on_written(void *user)
{
    struct server *self = user;
    self->stopping |= self->writing.error != 0;
    if (self->writing.error && self->writing.error != EPIPE)
        pd_error_set_errno(&self->failure, self->writing.error, "cannot write the output");
}

static void on_signal(void *user)
{
    struct server *self = user;
    for (int number; (number = cli_next_signal());)
        self->stopping |= number != SIGWINCH;
}

/* Starts what can be read and written. Returns false once nothing more ever can. */
static bool move_on(struct server *self)
{
    if (!self->writing.busy && self->unsent.length > 0) {
        pd_buffer_done(&self->writing.data);
        self->writing.data = pd_buffer_take(&self->unsent);
        local_write(self->io, &self->writing, STDOUT_FILENO);
    }
    if (!self->reading.busy && !self->input_ended && self->unsent.length < MAX_UNSENT)
        local_read(self->io, &self->reading, STDIN_FILENO);
    return !self->input_ended || self->writing.busy || pd_mcp_stdio_open_count(self->connection);
}

static void note_time_up(void *flag)
{
    *(bool *)flag = true;
}

static void say_farewell(struct server *self, pd_loop *loop)
{
    self->stopping = true;
    pd_mcp_stdio_free(pd_take(self->connection));
    bool time_is_up = false;
    pd_timer *timer = pd_timer_new(loop, note_time_up, &time_is_up);
    pd_timer_start(timer, FAREWELL_MS);
    while (self->tools.open_count > 0 && !time_is_up)
        pd_loop_turn(loop);
    pd_timer_free(timer);
}

static int serve(struct server *self, pd_loop *loop, pd_error *err)
{
    cli_catch_interrupts();
    pd_watch *signals = cli_watch_signals(loop, on_signal, self, err);
    if (!signals || !(self->io = local_io_new(loop, err))) {
        cli_unwatch_signals(signals);
        return -1;
    }
    self->reading = (local_job){on_read, self};
    self->writing = (local_job){on_written, self};
    self->connection = pd_mcp_stdio_new(&pd_toolbox_server, queue_line, &self->tools);
    while (!self->stopping && move_on(self))
        pd_loop_turn(loop);
    say_farewell(self, loop);
    cli_unwatch_signals(signals);
    local_io_free(self->io);
    pd_buffer_done(&self->reading.data);
    pd_buffer_done(&self->writing.data);
    pd_buffer_done(&self->unsent);
    /* Calls that the fleet has not ended would hold up the connection's end. */
    if (self->tools.open_count > 0)
        _exit(CLI_EXIT_FAILURE);
    return self->failure.code ? pd_fail_with(err, &self->failure) : 0;
}

static int run_mcp(cli_call *call, pd_error *err)
{
    Paddock__V1__CreateSandboxRequest preset;
    if (describe_create(call->settings, call->arena, &preset, err) < 0 ||
        client_prepare(&preset.base, call->arena, err) < 0) {
        call->exit_code = CLI_EXIT_USAGE;
        return -1;
    }
    preset.idempotency_key = "";
    cli_autoclient client api = {0};
    if (client_open(&api, call, err) < 0)
        return -1;
    if (isatty(STDIN_FILENO))
        cli_progress("This waits for an MCP client's messages. Have the client run this command.");
    return serve(&(struct server){{open_call, &api, &preset}}, api.loop, err);
}

const cli_command mcp_command = {
    .name = "mcp",
    .summary = "Serve Paddock's tools to an MCP client, on stdin and stdout",
    .details = "The options are for each sandbox that the model creates. With --allow, --policy,\n"
               "--secret or --tool, the model cannot choose what they reach. The API serves\nthe "
               "same tools by "
               "HTTP, at /mcp.",
    .example = "paddock mcp --allow api.example.com --budget requests=1000 --label made-by=mcp",
    .groups = {{sandbox_spec_options},
               {lasting_sandbox_options},
               {policy_options, offsetof(sandbox_spec, policy)}},
    .settings_size = sizeof(sandbox_spec),
    .run = run_mcp,
};
