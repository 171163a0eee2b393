#include "services/guest-agent/volume/mounts.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "services/guest-agent/volume/intake.h"
#include "services/guest-agent/volume/queue.h"

/* A mount is freed by its last job, so those before can use it. */
struct job {
    struct volumes *all;
    struct mount *mount;
    uint64_t call_number;
    uint32_t hold_round;
    bool for_hold;
    void (*then)(struct volumes *all);
    pd_buffer inodes;
    pd_error err;
};

static struct job *job_new(struct volumes *all, struct mount *mount)
{
    struct job *job = pd_new(struct job);
    *job = (struct job){all, mount, all->call_number, all->hold_round};
    return job;
}

static void job_free(void *user)
{
    struct job *job = user;
    if (job->err.code != PD_OK)
        pd_log_warn("%s", job->err.message);
    pd_buffer_done(&job->inodes);
    free(job);
}

static void run_unmount(void *user)
{
    kernel_unmount(&((struct job *)user)->mount->kernel);
}

static void finish_unmount(void *user)
{
    struct job *job = user;
    struct mount *mount = job->mount;
    pd_list_remove(&mount->link);
    pd_watch_free(mount->watch);
    pd_close(&mount->kernel.device);
    files_done(&mount->files);
    free(mount->volume_id);
    free(mount->path);
    free(mount);
    job_free(job);
}

static void retire(struct mount *mount)
{
    if (mount->retired)
        return;
    mount->retired = true;
    queue_drop(mount);
    pd_task_schedule(&mount->all->advance);
    pd_pool_submit(mount->all->thread, run_unmount, finish_unmount, job_new(mount->all, mount));
}

static void on_readable(void *user)
{
    struct mount *mount = user;
    intake_read(mount);
    pd_task_schedule(&mount->all->advance);
}

static void run_mount(void *user)
{
    struct job *job = user;
    struct mount *mount = job->mount;
    kernel_mount(&mount->kernel, mount->volume_id, mount->path, mount->read_only, &job->err);
}

static void finish_mount(void *user)
{
    struct job *job = user;
    struct mount *mount = job->mount;
    struct volumes *all = job->all;
    if (job->err.code == PD_OK)
        mount->watch = pd_watch_new(all->loop, mount->kernel.device, on_readable, mount, &job->err);
    if (!mount->watch) {
        pd_error_prefix(&job->err, "cannot mount a volume at '%.500s'", mount->path);
        if (job->call_number == all->call_number && all->failure.code == PD_OK)
            all->failure = job->err;
        retire(mount);
    }
    pd_task_schedule(&all->advance);
    job_free(job);
}

static void add(struct volumes *all, const Paddock__V1__VolumeMount *wanted, uint32_t index,
                bool fresh)
{
    struct mount *mount = pd_new(struct mount);
    mount->all = all;
    mount->index = index;
    mount->volume_id = pd_strdup(wanted->volume_id);
    mount->path = pd_strdup(wanted->path);
    mount->read_only = wanted->read_only;
    mount->kernel = (struct kernel_mount){-1, -1};
    files_init(&mount->files);
    pd_list_append(&all->mounts, &mount->link);
    queue_attach(mount, fresh);
    pd_pool_submit(all->thread, run_mount, finish_mount, job_new(all, mount));
}

static void run_refresh(void *user)
{
    struct job *job = user;
    kernel_forget(&job->mount->kernel, (const uint64_t *)job->inodes.data,
                  job->inodes.length / sizeof(uint64_t), &job->err);
}

static void finish_refresh(void *user)
{
    struct job *job = user;
    job->mount->stale = false;
    job_free(job);
}

static void refresh(struct mount *mount, enum lineage lineage)
{
    struct job *job = job_new(mount->all, mount);
    files_list(&mount->files, &job->inodes);
    mount->stale |= lineage == LINEAGE_DIVERGED;
    queue_attach(mount, false);
    pd_pool_submit(mount->all->thread, run_refresh, finish_refresh, job);
}

static bool is_wanted_as(const struct mount *mount, const Paddock__V1__VolumeMount *wanted)
{
    return !mount->retired && strcmp(mount->volume_id, wanted->volume_id) == 0 &&
           strcmp(mount->path, wanted->path) == 0 && mount->read_only == wanted->read_only;
}

/* The store knows a sandbox's open files by volume, whichever mount has them. */
static bool is_in_use(const struct volumes *all, const char *volume_id)
{
    PD_LIST_EACH (node, &all->mounts)
        if (!mount_at(node)->retired && strcmp(mount_at(node)->volume_id, volume_id) == 0)
            return true;
    return false;
}

void mounts_arrange(struct volumes *all, Paddock__V1__VolumeMount *const *wanted, size_t count,
                    enum lineage lineage)
{
    bool there[PD_MOUNTS_MAX] = {0};
    all->failure.code = PD_OK;
    PD_LIST_EACH (node, &all->mounts) {
        struct mount *mount = mount_at(node);
        mount->index = 0;
        while (mount->index < count && !is_wanted_as(mount, wanted[mount->index]))
            mount->index++;
        if (mount->index < count)
            there[mount->index] = true;
        else
            retire(mount);
    }
    PD_LIST_EACH (node, &all->mounts)
        if (!mount_at(node)->retired && lineage != LINEAGE_SAME)
            refresh(mount_at(node), lineage);
    for (uint32_t i = 0; i < count; i++)
        if (!there[i])
            add(all, wanted[i], i, !is_in_use(all, wanted[i]->volume_id));
}

static void run_sync(void *user)
{
    struct job *job = user;
    kernel_sync(&job->mount->kernel, &job->err);
}

void mounts_sync(struct volumes *all)
{
    PD_LIST_EACH (node, &all->mounts)
        if (!mount_at(node)->retired && files_any_mappable(&mount_at(node)->files))
            pd_pool_submit(all->thread, run_sync, job_free, job_new(all, mount_at(node)));
}

static void do_nothing(void *user)
{
    (void)user;
}

static void finish_await(void *user)
{
    struct job *job = user;
    struct volumes *all = job->all;
    if (job->call_number == all->call_number &&
        (!job->for_hold || job->hold_round == all->hold_round))
        job->then(all);
    job_free(job);
}

void mounts_await(struct volumes *all, void (*then)(struct volumes *all), bool for_hold)
{
    struct job *job = job_new(all, NULL);
    job->then = then;
    job->for_hold = for_hold;
    pd_pool_submit(all->thread, do_nothing, finish_await, job);
}
