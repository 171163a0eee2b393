#include "services/guest-agent/process/table.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/reason.h"

enum { MAX_LIVE = 1024, MAX_REMEMBERED = 256, SPAWN_THREADS = 8, FIRST_SPARES = 2 };
/* Of processes that are over. */
#define MAX_KEPT_OUTPUT (8 * PD_MIB)
#define MAX_KEPT_COMMANDS (2 * PD_MIB)
/* Orphans can end faster than they are reaped, and must not keep the loop from its calls. */
enum { REAPS_PER_TURN = 256 };

static struct process *process_of(pd_list *node)
{
    return PD_CONTAINER(node, struct process, link);
}

static void note_exit(struct process_table *table, pid_t pid, int status)
{
    for (pd_list *node = table->processes.prev; node != &table->processes; node = node->prev) {
        struct process *process = process_of(node);
        if (!process->reaped && process->pid == pid) {
            process_reaped(process, status);
            return;
        }
    }
    PD_LIST_EACH (node, &table->processes)
        if (process_of(node)->reaped && process_of(node)->state != PROCESS_OVER)
            process_check_tree(process_of(node));
}

static void reap(void *user)
{
    struct process_table *table = user;
    struct signalfd_siginfo signal;
    if (read(table->child_signals, &signal, sizeof signal) < 0)
        return;
    for (int i = 0; i < REAPS_PER_TURN; i++) {
        int status;
        pid_t pid = waitpid(-1, &status, WNOHANG | __WALL);
        if (pid <= 0)
            return;
        note_exit(table, pid, status);
    }
    (void)raise(SIGCHLD);
}

static int start_reaping(struct process_table *table, pd_error *err)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    table->child_signals = signalfd(-1, &signals, SFD_CLOEXEC);
    if (table->child_signals < 0)
        return pd_fail_errno(err, errno, "cannot wait for child processes");
    pd_watch *watch = pd_watch_new(table->loop, table->child_signals, reap, table, err);
    if (!watch)
        return -1;
    pd_watch_want(watch, true, false);
    return 0;
}

struct process_table *process_table_new(pd_loop *loop, pd_error *err)
{
    pd_autofree struct process_table *table = pd_new(struct process_table);
    table->loop = loop;
    pd_list_init(&table->processes);
    if (workload_init(&table->workload, err) < 0 || start_reaping(table, err) < 0)
        return NULL;
    for (; table->spare_count < FIRST_SPARES; table->spare_count++) {
        table->spares[table->spare_count] = cgroup_new(&table->workload, ++table->last_serial, err);
        if (!table->spares[table->spare_count])
            return NULL;
    }
    table->pool = pd_pool_new(loop, SPAWN_THREADS);
    return pd_take(table);
}

int process_table_check_room(const struct process_table *table, pd_error *err)
{
    size_t live = 0;
    PD_LIST_EACH (node, &table->processes)
        live += process_of(node)->state != PROCESS_OVER;
    if (live >= MAX_LIVE)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "the sandbox already runs %d commands; kill some of them first", MAX_LIVE);
    return 0;
}

void process_table_add(struct process_table *table, struct process *process)
{
    process->serial = ++table->last_serial;
    if (table->spare_count > 0)
        process->cgroup = table->spares[--table->spare_count];
    pd_list_append(&table->processes, &process->link);
}

static bool matches(const struct process *process, const ProcessSelector *selector, bool hidden)
{
    if (process->state == PROCESS_STARTING || process->hidden != hidden)
        return false;
    if (selector->by_case == PADDOCK__V1__PROCESS_SELECTOR__BY_PID)
        return (uint32_t)process->pid == selector->pid;
    return selector->tag[0] && strcmp(process->command->tag, selector->tag) == 0;
}

struct process *process_table_select(const struct process_table *table,
                                     const ProcessSelector *selector, bool hidden, pd_error *err)
{
    if (!selector || selector->by_case == PADDOCK__V1__PROCESS_SELECTOR__BY__NOT_SET) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "name a process by its pid or its tag");
        return NULL;
    }
    for (pd_list *node = table->processes.prev; node != &table->processes; node = node->prev)
        if (matches(process_of(node), selector, hidden))
            return process_of(node);
    if (selector->by_case == PADDOCK__V1__PROCESS_SELECTOR__BY_PID)
        pd_error_set(err, PD_NOT_FOUND, PD_REASON_PROCESS_NOT_FOUND,
                     "process with pid %u not found", selector->pid);
    else
        pd_error_set(err, PD_NOT_FOUND, PD_REASON_PROCESS_NOT_FOUND,
                     "process with tag '%s' not found", selector->tag);
    return NULL;
}

struct process *process_table_find(const struct process_table *table, uint64_t serial,
                                   pd_error *err)
{
    for (pd_list *node = table->processes.prev; node != &table->processes; node = node->prev)
        if (process_of(node)->serial == serial)
            return process_of(node);
    pd_error_set(err, PD_NOT_FOUND, PD_REASON_PROCESS_NOT_FOUND,
                 "the process has exited, and is no longer remembered");
    return NULL;
}

int process_fail_exited(const struct process *process, pd_error *err)
{
    return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_PROCESS_NOT_FOUND, "process %d has exited",
                          process->pid);
}

void process_table_return_cgroup(struct process_table *table, struct cgroup *cgroup)
{
    if (table->spare_count < MAX_SPARE_CGROUPS && cgroup_is_reusable(cgroup))
        table->spares[table->spare_count++] = cgroup;
    else
        cgroup_free(cgroup);
}

void process_table_trim(struct process_table *table)
{
    size_t count = 0;
    size_t commands = 0;
    size_t output = 0;
    for (pd_list *node = table->processes.prev; node != &table->processes;) {
        struct process *process = process_of(node);
        node = node->prev;
        if (process->state != PROCESS_OVER || !pd_list_empty(&process->readers))
            continue;
        if (process->hidden || count == MAX_REMEMBERED || commands > MAX_KEPT_COMMANDS) {
            process_free(process);
            continue;
        }
        count++;
        commands += process->command_size;
        output += process->output.capacity + process->output.switches.capacity;
        if (output > MAX_KEPT_OUTPUT)
            output_discard(&process->output);
    }
}
