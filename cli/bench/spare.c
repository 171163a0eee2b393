#include "cli/bench/spare.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/fleet/member.h"
#include "cli/fleet/up.h"
#include "cli/frame/output.h"
#include "common/base/file.h"

#define WORKER_SETTINGS "pool.extra: 0\novercommit.memory_percent: 1000\n"
#define NO_DISK_LIMITS "limits.disk_rate: 0\nlimits.disk_operations: 0\n"

int scratch_fleet_open(fleet *f, pd_arena *arena, pd_error *err)
{
    const char *dir = mkdtemp(pd_arena_strdup(arena, SCRATCH_PATTERN));
    return dir ? fleet_open(f, dir, arena, err)
               : pd_fail_errno(err, errno, "cannot make " SCRATCH_PATTERN);
}

void scratch_fleet_remove(fleet *f)
{
    pd_error err;
    if (f->dir && (fleet_stop(f, &err) < 0 || pd_tree_remove(AT_FDCWD, f->dir, &err) < 0))
        cli_line(stderr, "paddock: cannot remove %s: %s", f->dir, err.message);
}

static int write_settings(const fleet *f, const member_kind *kind, const char *text, pd_error *err)
{
    if (pd_directory_make(fleet_path(f, "settings"), 0755, err) < 0)
        return -1;
    return pd_file_replace(AT_FDCWD, fleet_path(f, "settings/%s.yaml", kind->name), text,
                           strlen(text), 0644, false, err);
}

int spare_start(spare_fleet *spare, const fleet *model, unsigned pool_size, bool unlimited_disk,
                pd_error *err)
{
    const fleet_options options = {
        .runtime = {true, (uint64_t)model->settings.runtime},
        .images_dir = model->settings.images_dir,
        .pool_size = {true, pool_size},
        .port = {true, 0},
    };
    umask(022);
    if (scratch_fleet_open(&spare->fleet, model->arena, err) < 0 ||
        write_settings(&spare->fleet, &worker_kind, WORKER_SETTINGS, err) < 0 ||
        (unlimited_disk && write_settings(&spare->fleet, &helper_kind, NO_DISK_LIMITS, err) < 0))
        return -1;
    /* No option names it. */
    if (model->settings.firecracker)
        setenv("PADDOCK_FIRECRACKER", model->settings.firecracker, true);
    fleet started;
    if (fleet_up(&spare->fleet, &options, &started, err) < 0)
        return -1;
    spare->fleet = started;
    return client_open_local(&spare->api, &spare->fleet, err);
}

void spare_stop(spare_fleet *spare)
{
    client_done(&spare->api);
    scratch_fleet_remove(&spare->fleet);
}
