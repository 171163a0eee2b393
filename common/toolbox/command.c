/* The tool run_command. */
#include <signal.h>
#include <string.h>

#include "common/message/time.h"
#include "common/toolbox/excerpt.h"
#include "common/toolbox/job.h"
#include "paddock/v1/processes.methods.h"

enum { USUAL_TIMEOUT_SECONDS = 120, MAX_TIMEOUT_SECONDS = 3600 };

#define MAX_STDIN (2 * PD_MIB)
#define EVENT(kind) PADDOCK__V1__PROCESS_EVENT__KIND_##kind

struct run {
    uint32_t pid; /* 0 until it has started */
    bool is_abandoned;
    excerpt output, errors;
    uint64_t missed_bytes;
    Paddock__V1__ExitStatus *exit;
};

static Paddock__V1__ProcessSelector *selector_of(const job *work)
{
    Paddock__V1__ProcessSelector *process =
        pd_message_new(work->arena, &paddock__v1__process_selector__descriptor);
    process->by_case = PADDOCK__V1__PROCESS_SELECTOR__BY_PID;
    process->pid = ((const struct run *)work->state)->pid;
    return process;
}

/* A command that reads none of it is not at fault. */
static void send_input(job *work)
{
    Paddock__V1__WriteInputRequest *request = job_new_request(work, &pd_method_write_input);
    request->process = selector_of(work);
    request->data = pd_bytes_of(job_text(work, "stdin"));
    request->close = true;
    job_tell(work, &pd_method_write_input, request);
}

/* One that has yet to start is killed when it has. */
static void abandon(job *work)
{
    struct run *run = work->state;
    run->is_abandoned = true;
    if (!run->pid)
        return;
    Paddock__V1__SignalProcessRequest *request = job_new_request(work, &pd_method_signal_process);
    request->process = selector_of(work);
    request->signal = SIGKILL;
    job_tell_last(work, &pd_method_signal_process, request);
}

static void note_start(job *work, uint32_t pid)
{
    struct run *run = work->state;
    if (run->pid)
        return;
    run->pid = pid;
    if (run->is_abandoned)
        abandon(work);
    else if (*job_text(work, "stdin"))
        send_input(work);
}

static bool receive_event(job *work, const void *response)
{
    struct run *run = work->state;
    const Paddock__V1__ProcessEvent *event =
        ((const Paddock__V1__StartProcessResponse *)response)->event;
    if (!event)
        return true;
    if (event->kind_case == EVENT(STARTED))
        note_start(work, event->started->pid);
    else if (event->kind_case == EVENT(STDOUT_DATA))
        excerpt_add(&run->output, event->stdout_data.data, event->stdout_data.len);
    else if (event->kind_case == EVENT(STDERR_DATA))
        excerpt_add(&run->errors, event->stderr_data.data, event->stderr_data.len);
    else if (event->kind_case == EVENT(MISSED_BYTES))
        run->missed_bytes += event->missed_bytes;
    else if (event->kind_case == EVENT(EXITED) && !run->exit)
        run->exit = pd_message_copy(work->arena, &event->exited->base);
    pd_mcp_progress(work->request, (double)(run->output.total + run->errors.total), 0,
                    "bytes of output");
    return true;
}

static json_t *conclude(job *work)
{
    const struct run *run = work->state;
    if (job_flag(work, "background"))
        return pd_mcp_structured_result(json_pack("{s:I}", "pid", (json_int_t)run->pid));
    if (!run->exit)
        return pd_mcp_text_result("the sandbox did not say how the command ended", true);
    json_t *result = json_pack("{s:i, s:o, s:o}", "exit_code", run->exit->code, "stdout",
                               excerpt_show(&run->output), "stderr", excerpt_show(&run->errors));
    json_object_update_new(result, show_message(run->exit, "timed_out out_of_memory"));
    if (run->missed_bytes)
        json_object_set_new(result, "missed_bytes",
                            json_integer((json_int_t)PD_MIN(run->missed_bytes, INT64_MAX)));
    return pd_mcp_structured_result(result);
}

static Paddock__V1__Command *command_of(const job *work, bool background)
{
    Paddock__V1__Command *command = pd_message_new(work->arena, &paddock__v1__command__descriptor);
    const char *words[] = {"/bin/sh", "-c", job_text(work, "command")};
    command->argv = pd_arena_array(work->arena, PD_COUNT(words), sizeof *command->argv);
    while (command->n_argv < PD_COUNT(words)) {
        command->argv[command->n_argv] = pd_bytes_of(words[command->n_argv]);
        command->n_argv++;
    }
    job_put_map(work, "env", &command->base);
    command->cwd = pd_bytes_of(job_text(work, "cwd"));
    command->user = job_text(work, "user");
    command->open_stdin = *job_text(work, "stdin") != '\0';
    uint64_t seconds = job_number(work, "timeout_seconds", background ? 0 : USUAL_TIMEOUT_SECONDS);
    command->timeout = seconds ? pd_duration_new(work->arena, (int64_t)seconds * 1000) : NULL;
    return command;
}

static int run_command(job *work, pd_error *err)
{
    size_t input_length = strlen(job_text(work, "stdin"));
    bool background = job_flag(work, "background");
    if (input_length > MAX_STDIN)
        return pd_fail(err, PD_INVALID_ARGUMENT, "stdin has more than 2 MiB; send it in parts");
    if (input_length > 0 && background)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a command in the background takes no stdin; have it read a file");
    Paddock__V1__StartProcessRequest *request = job_new_request(work, &pd_method_start_process);
    request->command = command_of(work, background);
    request->detach = background;
    request->idempotency_key = job_new_key(work);
    work->state = pd_arena_new(work->arena, struct run);
    work->abandoned = background ? NULL : abandon;
    return job_call(work, &pd_method_start_process, request, receive_event, conclude);
}

static const parameter parameters[] = {
    SANDBOX_ID_PARAMETER,
    {"command", PARAMETER_TEXT, "A line or a script for /bin/sh.", true},
    {"cwd", PARAMETER_TEXT, "Where it runs. Default: the user's home, or the image's WORKDIR."},
    {"env", PARAMETER_MAP, "More variables."},
    {"user", PARAMETER_TEXT, "Whom it runs as, such as root. Default: the template's user."},
    {"stdin", PARAMETER_TEXT, "Its input. Default: none."},
    {"timeout_seconds", PARAMETER_NUMBER,
     "It is killed after this long, with its children. Default: 120, or never in the background.",
     .min = 1, .max = MAX_TIMEOUT_SECONDS},
    {"background", PARAMETER_FLAG,
     "Returns its pid at once, as for a server. Redirect its output to a file to read it."},
    {0},
};

const tool run_command_tool = {
    "run_command",
    "Runs a shell command in a sandbox, and returns its exit_code, stdout and stderr. Of long "
    "output "
    "it returns the start and the end. Each call has a new shell; files and processes stay.",
    TOOL_DOES_ANYTHING, parameters, run_command};
