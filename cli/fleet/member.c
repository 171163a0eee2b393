#include "cli/fleet/member.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/fleet/ports.h"
#include "cli/frame/interrupt.h"
#include "cli/frame/output.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"

enum {
    START_TIMEOUT_MS = 120000,
    START_POLL_MS = 20,
    STOP_GRACE_MS = 30000,
    LOG_TAIL_SIZE = 16384,
    LOG_ROTATION_SIZE = 16 << 20,
};

static const member_kind *const kinds[] = {
    &postgres_kind, &nats_kind,  &broker_kind,  &store_kind,  &governor_kind, &scheduler_kind,
    &builder_kind,  &tools_kind, &gateway_kind, &helper_kind, &egress_kind,   &worker_kind,
};

member member_of(const fleet *f, const member_kind *kind, int host)
{
    member m = {.fleet = f, .kind = kind, .name = kind->name, .host = host, .user = kind->user};
    if (kind->port_index != NO_PORT)
        m.port = f->settings.ports[kind->port_index + (host ? PORTS_PER_HOST * (host - 1) : 0)];
    if (host) {
        m.name = pd_arena_format(f->arena, "%s-%d", kind->name, host);
        m.host_id = f->settings.joined_as ? f->settings.joined_as
                                          : pd_arena_format(f->arena, "host-%d", host);
        m.user = kind->user ? pd_arena_format(f->arena, "%s-%d", kind->user, host) : NULL;
    }
    return m;
}

/* Gateways all have the same port. */
static member replica_of(const fleet *f, const member_kind *kind, int replica)
{
    member m = member_of(f, kind, 0);
    if (replica == 0)
        return m;
    m.replica = replica;
    m.name = pd_arena_format(f->arena, "%s-%d", kind->name, replica + 1);
    if (kind == &tools_kind)
        m.port = f->settings.ports[PORT_TOOLS + replica];
    else if (kind != &gateway_kind)
        m.port = f->settings.ports[REPLICA_PORTS(replica) + kind->port_index];
    return m;
}

const char *replica_addresses(const fleet *f, const member_kind *kind)
{
    pd_autobuffer pd_buffer list = {0};
    for (int i = 0; i < f->settings.replicas; i++)
        pd_buffer_printf(&list, "%s%s:%d", i ? "," : "", fleet_address(f),
                         replica_of(f, kind, i).port);
    return pd_arena_strdup(f->arena, pd_buffer_text(&list));
}

int member_port_users(const member *m)
{
    member_list members = fleet_members(m->fleet);
    int count = 0;
    for (const member *other = members.items; other < members.items + members.count; other++)
        count += other->port == m->port && member_pid(other);
    return count;
}

static void add_members(member_list *list, const fleet *f, const member_kind *kind, int host)
{
    list->items[list->count++] = member_of(f, kind, host);
    for (int replica = 1; kind->replicated && replica < f->settings.replicas; replica++)
        list->items[list->count++] = replica_of(f, kind, replica);
}

member_list fleet_members(const fleet *f)
{
    size_t most = PD_COUNT(kinds) * (size_t)(f->settings.hosts + f->settings.replicas);
    member_list list = {.items = pd_arena_array(f->arena, most, sizeof(member))};
    for (int host = f->settings.joined_as ? 1 : 0; host <= f->settings.hosts; host++)
        for (size_t i = 0; i < PD_COUNT(kinds); i++)
            if (kinds[i]->per_host == (host > 0))
                add_members(&list, f, kinds[i], host);
    return list;
}

const char *member_log_path(const member *m)
{
    return fleet_path(m->fleet, "logs/%s.log", m->name);
}

const char *member_host_dir(const member *m)
{
    return fleet_path(m->fleet, "hosts/%s", m->host_id);
}

const char *member_file(const member *m, const char *name)
{
    return fleet_path(m->fleet, "services/%s/%s", m->replica ? m->kind->name : m->name, name);
}

int member_write(const member *m, const char *name, const char *text, pd_error *err)
{
    account reader = {geteuid(), getegid()};
    if (m->user && account_ensure(m->user, &reader, err) < 0)
        return -1;

    /* A file takes the group of a setgid folder, so it is never there without its reader. */
    if (make_owned_directory(member_file(m, ""), (account){geteuid(), reader.gid}, S_ISGID | 0750,
                             err) < 0)
        return -1;
    return pd_file_replace(AT_FDCWD, member_file(m, name), text, strlen(text), 0640, true, err);
}

bool member_listens(const member *m)
{
    if (m->fleet->settings.replicas > 1 && m->kind == &gateway_kind)
        return member_pid(m) && port_listeners(m->port) >= member_port_users(m);
    return !port_is_free(m->port);
}

static const char *record_path(const member *m)
{
    return fleet_path(m->fleet, "run/%s.pid", m->name);
}

static int write_record(const member *m, const process_id *id, pd_error *err)
{
    pd_autofree char *text = pd_format("%d %llu %s", id->pid, id->start_ticks, id->boot_id);
    return pd_file_replace(AT_FDCWD, record_path(m), text, strlen(text), 0644, false, err);
}

static bool read_record(const member *m, process_id *id)
{
    pd_autobuffer pd_buffer text = {0};
    if (pd_file_read(AT_FDCWD, record_path(m), PD_KIB, &text, NULL) < 0)
        return false;
    char *rest = NULL;
    id->pid = (pid_t)strtol(pd_buffer_text(&text), &rest, 10);
    id->start_ticks = strtoull(rest, &rest, 10);
    return *rest == ' ' && pd_text_copy(id->boot_id, sizeof id->boot_id, rest + 1);
}

pid_t member_pid(const member *m)
{
    process_id id;
    return read_record(m, &id) && process_lives(&id) ? id.pid : 0;
}

bool member_was_started(const member *m)
{
    return access(record_path(m), F_OK) == 0;
}

static int open_log(const member *m, pd_error *err)
{
    const char *path = member_log_path(m);
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > LOG_ROTATION_SIZE)
        rename(path, pd_arena_format(m->fleet->arena, "%s.old", path));
    int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return fd < 0 ? pd_fail_errno(err, errno, "cannot open %s", path) : fd;
}

/* Quotes what the member has logged from `offset` on. */
static int fail_from_log(const member *m, const char *how, int log, off_t offset, pd_error *err)
{
    char tail[LOG_TAIL_SIZE + 1] = "";
    off_t end = lseek(log, 0, SEEK_END);
    (void)!pread(log, tail, LOG_TAIL_SIZE, PD_MAX(offset, end - LOG_TAIL_SIZE));
    pd_autofree char *cause = most_telling_line(tail);
    return pd_fail(err, PD_UNAVAILABLE, "%s %s: %s (its log is %s)", m->name, how, cause,
                   member_log_path(m));
}

int member_fail(const member *m, const char *what, pd_error *err)
{
    pd_autoclose int log = open(member_log_path(m), O_RDONLY | O_CLOEXEC);
    return fail_from_log(m, what, log, 0, err);
}

int member_start(const member *m, pd_error *err)
{
    launch how = {0};
    if (m->kind->prepare(m, &how, err) < 0)
        return pd_wrap(err, "cannot set up %s", m->name);
    pd_autoclose int log = open_log(m, err);
    if (log < 0)
        return -1;
    off_t log_offset = lseek(log, 0, SEEK_END);
    pid_t pid = process_start(&how, -1, log, log, err);
    if (pid < 0)
        return -1;
    process_id id;
    if (process_identify(pid, &id) && write_record(m, &id, err) < 0) {
        process_stop(&id, m->kind->stop_signal, STOP_GRACE_MS, NULL);
        return -1;
    }

    for (int64_t deadline = pd_monotonic_ms() + START_TIMEOUT_MS; !m->kind->is_ready(m);) {
        if (cli_check_interrupt(err) < 0)
            return -1;
        if (!process_lives(&id))
            return fail_from_log(m, "ended as it started", log, log_offset, err);
        if (pd_monotonic_ms() > deadline)
            return fail_from_log(m, "did not become ready", log, log_offset, err);
        pd_sleep_ms(START_POLL_MS);
    }
    return 0;
}

int member_halt(const member *m, pd_error *err)
{
    process_id id;
    return read_record(m, &id) ? process_stop(&id, m->kind->stop_signal, STOP_GRACE_MS, err) : 0;
}

int member_stop(const member *m, pd_error *err)
{
    if (member_halt(m, err) < 0)
        return -1;
    if (m->kind->tear_down && m->kind->tear_down(m, err) < 0)
        return -1;
    return pd_tree_remove(AT_FDCWD, record_path(m), err);
}

int fleet_stop(const fleet *f, pd_error *err)
{
    member_list members = fleet_members(f);
    int result = 0;
    while (members.count > 0) {
        const member *m = &members.items[--members.count];
        if (member_pid(m))
            cli_progress("Stopping %s", m->name);
        pd_error *first_error = result == 0 ? err : NULL;
        if (member_stop(m, first_error) < 0)
            result = pd_wrap(first_error, "cannot stop %s", m->name);
    }
    return result;
}
