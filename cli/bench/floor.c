#include "cli/bench/floor.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/fleet/services.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/json/json.h"
#include "paddock/internal/v1/records.pb-c.h"

enum { EXIT_UNSUPPORTED = 3, MAX_RECORD_SIZE = 65536, MAX_REPLY = 1024 };

static bool is_snapshot_of(const char *path, const Paddock__V1__Sandbox *sandbox)
{
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer text = {0};
    Paddock__Internal__V1__SnapshotRecord *record = NULL;
    if (pd_file_read(AT_FDCWD, path, MAX_RECORD_SIZE, &text, NULL) < 0 ||
        pd_json_decode(&paddock__internal__v1__snapshot_record__descriptor, text.data, text.length,
                       PD_JSON_IGNORE_UNKNOWN, &arena, &record, NULL) < 0)
        return false;
    const Paddock__V1__Shape *shape = record->shape;
    return record->saved && pd_text_equal(record->template_, sandbox->template_) && shape &&
           shape->vcpus == sandbox->shape->vcpus &&
           shape->memory_mib == sandbox->shape->memory_mib &&
           shape->disk_mib == sandbox->shape->disk_mib;
}

static const char *find_snapshot(const member *host, const Paddock__V1__Sandbox *sandbox)
{
    pd_arena *arena = host->fleet->arena;
    const char *folder = pd_arena_format(arena, "%s/worker/snapshots", member_host_dir(host));
    size_t count = 0;
    char **names = pd_directory_list(AT_FDCWD, folder, arena, &count, NULL);
    for (size_t i = 0; names && i < count; i++) {
        const char *suffix = strchrnul(names[i], '.');
        if (pd_text_equal(suffix, ".json") &&
            is_snapshot_of(pd_arena_format(arena, "%s/%s", folder, names[i]), sandbox))
            return pd_arena_copy(arena, names[i], (size_t)(suffix - names[i]));
    }
    return NULL;
}

/* Returns the program's exit status. */
static int reap(floor_meter *meter)
{
    shutdown(fileno(meter->channel), SHUT_WR);
    int status = process_wait(meter->pid);
    fclose(meter->channel);
    *meter = (floor_meter){0};
    return status;
}

void floor_stop(floor_meter *meter)
{
    if (meter->pid)
        reap(meter);
}

static int read_reply(floor_meter *meter, json_t **reply, pd_error *err)
{
    char line[MAX_REPLY];
    if (fgets(line, sizeof line, meter->channel))
        return pd_json_parse(line, strlen(line), reply, err);
    int status = reap(meter);
    if (status == EXIT_UNSUPPORTED)
        return pd_fail(err, PD_UNIMPLEMENTED, "paddock-floor cannot drive this fleet's runtime");
    return pd_fail(err, PD_INTERNAL, "paddock-floor ended with status %d", status);
}

static int spawn(floor_meter *meter, const char *const *argv, pd_error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return pd_fail_errno(err, errno, "cannot make a socket pair");
    pd_autoclose int ours = ends[0];
    pd_autoclose int theirs = ends[1];
    pid_t pid = process_start(&(launch){.argv = argv}, theirs, theirs, STDERR_FILENO, err);
    if (pid < 0)
        return -1;
    *meter = (floor_meter){pid, fdopen(pd_take_fd(&ours), "r")};
    pd_assert(meter->channel);
    return 0;
}

int floor_start(floor_meter *meter, const fleet *f, const Paddock__V1__Sandbox *sandbox,
                floor_mode mode, const char *const *command, pd_error *err)
{
    member helper = {0};
    for (int host = 1;
         host <= f->settings.hosts && !pd_text_equal(helper.host_id, sandbox->host_id); host++)
        helper = member_of(f, &helper_kind, host);
    const char *snapshot = helper.fleet ? find_snapshot(&helper, sandbox) : NULL;
    if (!snapshot)
        return pd_fail(err, PD_NOT_FOUND, "%s has no snapshot of the template %s", sandbox->host_id,
                       sandbox->template_);
    const char *words[] = {
        "--snapshot",  snapshot,
        "--vcpus",     pd_arena_format(f->arena, "%u", sandbox->shape->vcpus),
        "--memory",    pd_arena_format(f->arena, "%u", sandbox->shape->memory_mib),
        "--full-save", mode == FLOOR_FULL_SAVE ? "true" : "false",
        "--",          NULL};
    pd_auto(json_t) json_t *ready = NULL;
    const char **argv =
        service_command(&helper, "floor", join_words(f->arena, words, command), err);
    if (!argv || spawn(meter, argv, err) < 0)
        return -1;
    meter->mode = mode;
    return read_reply(meter, &ready, err);
}

int floor_sample(floor_meter *meter, int64_t *microseconds, pd_error *err)
{
    pd_auto(json_t) json_t *reply = NULL;
    json_int_t total = 0;
    int exit_code = 0;
    /* If the program has ended, reading says how. */
    send(fileno(meter->channel), "\n", 1, MSG_NOSIGNAL);
    if (read_reply(meter, &reply, err) < 0)
        return -1;
    if (json_unpack(reply, "{s:I, s?i}", meter->mode == FLOOR_FULL_SAVE ? "save_us" : "total_us",
                    &total, "exit_code", &exit_code) < 0 ||
        exit_code != 0)
        return pd_fail(err, PD_INTERNAL, "the command failed in the floor's VM");
    *microseconds = total;
    return 0;
}
