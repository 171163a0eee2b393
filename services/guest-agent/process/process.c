#include "services/guest-agent/process/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/message/time.h"
#include "services/guest-agent/process/input.h"
#include "services/guest-agent/process/reader.h"
#include "services/guest-agent/process/table.h"

/* The agent reaps the last of a killed tree, and so hears of it, unless its parent is outside. */
enum { TREE_CHECK_MS = 50 };
/* More than a terminal can hold. */
enum { TERMINAL_BACKLOG = 128 * 1024 };

static bool is_stderr(const struct source *source)
{
    return source != &source->process->sources[0];
}

static void source_close(struct source *source)
{
    command_log_output_end(&source->process->log, is_stderr(source));
    pd_watch_free(pd_take(source->watch));
    pd_close(&source->fd);
    source->left = 0;
}

static void source_read(struct source *source)
{
    static uint8_t lost[PD_CHUNK_SIZE];
    struct process *process = source->process;
    bool keep = process->state < PROCESS_FINISHED;
    struct output_piece room =
        keep ? output_reserve(&process->output) : (struct output_piece){lost, sizeof lost};
    ssize_t count = read(source->fd, room.data, PD_MIN(room.length, PD_CHUNK_SIZE));
    if (count > 0) {
        source->left -= PD_MIN(source->left, (size_t)count);
        command_log_output(&process->log, is_stderr(source),
                           keep && !pd_list_empty(&process->readers), (const char *)room.data,
                           (size_t)count);
        if (keep)
            output_commit(&process->output, (size_t)count, is_stderr(source));
    } else if (count < 0 && errno == EAGAIN) {
        source->left = 0;
    } else {
        source_close(source);
    }
}

static void on_output(void *user)
{
    struct source *source = user;
    source_read(source);
    pd_task_schedule(&source->process->advance);
}

static bool output_is_closed(const struct process *process)
{
    return process->sources[0].fd < 0 && process->sources[1].fd < 0;
}

static void look_at_tree(struct process *process)
{
    process->tree_may_be_gone = false;
    bool gone = cgroup_is_empty(process->cgroup);
    if (cgroup_ran_out_of_memory(process->cgroup) && process->state == PROCESS_RUNNING)
        process->exit.out_of_memory = true;
    if (gone)
        process_table_return_cgroup(process->table, pd_take(process->cgroup));
}

static bool has_exited(const struct process *process)
{
    if (!process->reaped)
        return false;
    if (!process->cgroup)
        return true;
    return !process->killed &&
           (!process->command->wait_for_output_end || output_is_closed(process));
}

static void mark_exited(struct process *process)
{
    process->state = PROCESS_EXITED;
    pd_timer_stop(process->timer);
    input_close(process);
    for (size_t i = 0; i < PD_COUNT(process->sources); i++) {
        struct source *source = &process->sources[i];
        if (source->fd >= 0)
            source->left = process->command->terminal ? TERMINAL_BACKLOG
                                                      : (size_t)fcntl(source->fd, F_GETPIPE_SZ);
    }
}

/* Reads what the pipes held at the exit, as fast as readers take it. */
static void drain(struct process *process)
{
    for (size_t i = 0; i < PD_COUNT(process->sources); i++) {
        while (process->sources[i].left > 0) {
            if (!readers_feed(process))
                return;
            source_read(&process->sources[i]);
        }
    }
    process->state = PROCESS_FINISHED;
    command_log_ended(&process->log, &process->exit);
}

static void answer_killers(struct process *process)
{
    if (!process->reaped || (process->killed && process->cgroup))
        return;
    for (struct call *call; (call = call_unpark(&process->killers));)
        call_reply(call, NULL);
}

/* Makes every move that has become possible. It may free the process. */
static void advance(void *user)
{
    struct process *process = user;
    if (process->state == PROCESS_STARTING)
        return;
    if (process->reaped && process->cgroup && process->tree_may_be_gone)
        look_at_tree(process);
    if (process->state == PROCESS_RUNNING && has_exited(process))
        mark_exited(process);
    if (process->state == PROCESS_EXITED)
        drain(process);
    answer_killers(process);

    bool wanted = readers_feed(process) || process->state >= PROCESS_FINISHED;
    for (size_t i = 0; i < PD_COUNT(process->sources); i++)
        if (process->sources[i].watch)
            pd_watch_want(process->sources[i].watch, wanted, false);
    if (process->state == PROCESS_FINISHED && !process->cgroup && output_is_closed(process))
        process->state = PROCESS_OVER;
    if (process->state == PROCESS_OVER)
        process_table_trim(process->table);
}

void process_check_tree(struct process *process)
{
    process->tree_may_be_gone = true;
    pd_task_schedule(&process->advance);
}

void process_reaped(struct process *process, int wait_status)
{
    process->reaped = true;
    process->exit.signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    process->exit.code =
        process->exit.signal ? 128 + process->exit.signal : WEXITSTATUS(wait_status);
    process_check_tree(process);
}

static int kill_tree(struct process *process, pd_error *err)
{
    /* Root can leave its cgroup. */
    if (!process->reaped)
        kill(process->pid, SIGKILL);
    process->killed = true;
    pd_timer_start(process->timer, TREE_CHECK_MS);
    return cgroup_signal(process->cgroup, SIGKILL, err);
}

static void on_timer(void *user)
{
    struct process *process = user;
    pd_error err;
    if (!process->cgroup)
        return;
    if (!process->killed)
        process->exit.timed_out = true;
    if (kill_tree(process, &err) < 0)
        pd_log_warn("cannot kill process %d: %s", process->pid, err.message);
    process_check_tree(process);
}

void process_signal(struct process *process, int signal, bool main_only, struct call *call)
{
    pd_error err;
    int result = 0;
    if (main_only && !process->reaped)
        kill(process->pid, signal);
    else if (!main_only && process->cgroup)
        result = signal == SIGKILL ? kill_tree(process, &err)
                                   : cgroup_signal(process->cgroup, signal, &err);
    if (result < 0) {
        call_finish(call, &err);
    } else if (signal == SIGKILL) {
        call_park(call, &process->killers);
        process_check_tree(process);
    } else {
        call_reply(call, NULL);
    }
}

void process_free(struct process *process)
{
    pd_list_remove(&process->link);
    pd_task_cancel(&process->advance);
    pd_timer_free(process->timer);
    output_discard(&process->output);
    command_log_done(&process->log);
    pd_arena_done(&process->arena);
    free(process);
}

/* Finding the user and the program reads the disk, which may take any time. So a thread does it. */
struct launch {
    struct process *process;
    struct call *call;
    struct stdio stdio;
    int result;
    pd_error err;
};

static void run_launch(void *user)
{
    struct launch *launch = user;
    struct process *process = launch->process;
    pd_autoarena pd_arena arena = {0};
    struct accounts accounts = accounts_load(&arena);
    struct plan plan;
    launch->result = -1;
    if (plan_command(process->command, launch->call->defaults, &accounts, &arena, &plan,
                     &launch->err) < 0)
        return;
    if (!process->cgroup)
        process->cgroup = cgroup_new(&process->table->workload, process->serial, &launch->err);
    if (process->cgroup)
        launch->result = spawn(process->command, &plan, process->cgroup, &process->pid,
                               &launch->stdio, &launch->err);
}

static int take_stdio(struct process *process, struct stdio *stdio, pd_error *err)
{
    for (size_t i = 0; i < PD_COUNT(process->sources); i++) {
        struct source *source = &process->sources[i];
        source->fd = pd_take_fd(&stdio->fds[STDOUT_FILENO + i]);
        if (source->fd >= 0 && !(source->watch = pd_watch_new(process->table->loop, source->fd,
                                                              on_output, source, err)))
            return -1;
    }
    return input_open(process, pd_take_fd(&stdio->fds[STDIN_FILENO]), err);
}

/* A child that could not start may not have ended yet. It is then seen off like any other. */
static void abandon(struct process *process)
{
    process->hidden = true;
    process->state = PROCESS_RUNNING;
    for (size_t i = 0; i < PD_COUNT(process->sources); i++)
        source_close(&process->sources[i]);
    if (process->pid == 0)
        process->reaped = true;
    else
        kill_tree(process, NULL);
    process_check_tree(process);
}

static void finish_launch(void *user)
{
    pd_autofree struct launch *launch = user;
    struct process *process = launch->process;
    struct call *call = launch->call;
    if (launch->result < 0 || take_stdio(process, &launch->stdio, &launch->err) < 0) {
        stdio_close(&launch->stdio);
        command_log_refused(&process->log, &launch->err);
        call_finish(call, &launch->err);
        abandon(process);
        return;
    }
    process->state = PROCESS_RUNNING;
    command_log_started(&process->log, process->pid);
    int64_t timeout_ms = pd_duration_ms(process->command->timeout);
    if (timeout_ms > 0)
        pd_timer_start(process->timer, timeout_ms);
    call_settle(call, &process->serial, sizeof process->serial);
    reader_attach(process, call, 0, ((const StartProcessRequest *)call->request)->detach);
}

void process_start(struct process_table *table, struct call *call)
{
    const Command *command = ((const StartProcessRequest *)call->request)->command;
    struct process *process = pd_new(struct process);
    *process = (struct process){
        .table = table,
        .hidden = call->internal,
        .command_size = protobuf_c_message_get_packed_size(&command->base),
        .start_us = pd_wall_us(),
        .exit = PADDOCK__V1__EXIT_STATUS__INIT,
        .timer = pd_timer_new(table->loop, on_timer, process),
        .input = {.fd = -1},
        .sources = {{process, -1}, {process, -1}},
    };
    process->command = pd_message_copy(&process->arena, &command->base);
    command_log_init(&process->log, call, process->command);
    pd_list_init(&process->killers);
    pd_list_init(&process->readers);
    pd_list_init(&process->input.writers);
    pd_task_init(&process->advance, table->loop, advance, process);
    process_table_add(table, process);

    struct launch *launch = pd_new(struct launch);
    *launch = (struct launch){process, call, STDIO_NONE};
    pd_pool_submit(table->pool, run_launch, finish_launch, launch);
}
