#include "services/host-worker/helper/jails.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "services/host-worker/helper/console.h"
#include "services/host-worker/helper/jail.h"
#include "services/host-worker/helper/usage.h"
#include "services/host-worker/launch/layout.h"

struct jails {
    const host *owner;
    pd_map by_id;
    pd_uid_range uids;
    pd_timer *trimmer;
};

static void trim_consoles(void *user)
{
    jails *all = user;
    pd_autofree jail **each = (jail **)pd_map_values(&all->by_id);
    for (size_t i = 0; each[i]; i++)
        console_trim(each[i]->console_fd);
    pd_timer_start(all->trimmer, CONSOLE_TRIM_INTERVAL_MS);
}

static void recover(jails *all, bool doomed)
{
    pd_autoarena pd_arena arena = {0};
    size_t count = 0;
    char **ids = pd_directory_list(all->owner->dir_fd, HOST_VMS_DIR, &arena, &count, NULL);
    for (size_t i = 0; i < count; i++) {
        if (!id_is_valid(ids[i]))
            continue;
        jail *found = jail_recover(all->owner, ids[i]);
        pd_map_put(&all->by_id, found->vm.id, found);
        if (doomed && pidfd_send_signal(found->pidfd, SIGKILL, NULL, 0) == 0)
            pd_log_warn("VM %s is lost: the pager ended while no helper ran", found->vm.id);
    }
}

jails *jails_new(pd_loop *loop, const host *owner, bool doomed)
{
    jails *all = pd_new(jails);
    all->owner = owner;
    all->uids = (pd_uid_range){(uid_t)owner->settings->first_uid, (uid_t)owner->settings->uid_count,
                               "vm.uid_count"};
    all->trimmer = pd_timer_new(loop, trim_consoles, all);
    pd_uids_sweep();
    recover(all, doomed);
    trim_consoles(all);
    return all;
}

static void free_value(void *value)
{
    jail_free(value);
}

void jails_free(jails *all)
{
    pd_timer_free(all->trimmer);
    pd_map_done(&all->by_id, free_value);
    free(all);
}

static int describe(const host *owner, helper_host *facts)
{
    facts->kind = owner->launch.vmm.kind;
    facts->disk_rate = owner->launch.disk_rate;
    facts->cpu_baseline = owner->launch.cpu;
    for (facts->vmm_count = 0; facts->vmm_count < owner->vmm_count; facts->vmm_count++)
        facts->vmms[facts->vmm_count] = owner->vmms[facts->vmm_count].version;
    pd_text_copy(facts->guest_kernel, sizeof facts->guest_kernel, owner->guest_kernel);
    pd_text_copy(facts->reason, sizeof facts->reason, owner->launch.vmm.reason);
    pd_text_copy(facts->fingerprint, sizeof facts->fingerprint, owner->fingerprint);
    return 0;
}

static int copy_fd(int original, int *fd, pd_error *err)
{
    *fd = fcntl(original, F_DUPFD_CLOEXEC, 0);
    return *fd < 0 ? pd_fail_errno(err, errno, "the host helper cannot copy a descriptor") : 0;
}

static int present(const jail *found, helper_reply *reply, int *fd, pd_error *err)
{
    reply->vm = found->vm;
    return found->pidfd < 0 ? 0 : copy_fd(found->pidfd, fd, err);
}

static int open_handle(const host *owner, const jail *found, helper_handle handle, int *fd,
                       pd_error *err)
{
    if (handle == HANDLE_MODULES)
        return copy_fd(owner->modules_fd, fd, err);
    return found ? jail_open_handle(found, handle, fd, err)
                 : pd_fail(err, PD_UNAVAILABLE, "the VMM has ended");
}

static int launch(jails *all, const helper_request *request, helper_reply *reply, int *fd,
                  pd_error *err)
{
    if (!pd_text_equal(request->fingerprint, all->owner->fingerprint) ||
        !host_find_vmm(all->owner, request->vmm))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the VMM or the images have changed; restart the host-worker");
    jail *made = jail_launch(all->owner, &all->uids, request, err);
    if (!made)
        return -1;
    pd_map_put(&all->by_id, made->vm.id, made);
    return present(made, reply, fd, err);
}

static int next(const jails *all, const char *after, helper_reply *reply, int *fd, pd_error *err)
{
    pd_autofree jail **each = (jail **)pd_map_values(&all->by_id);
    for (size_t i = 0; each[i]; i++)
        if (strcmp(each[i]->vm.id, after) > 0)
            return present(each[i], reply, fd, err);
    return pd_fail(err, PD_NOT_FOUND, "there are no more VMs");
}

static int send_signal(const jail *found, int number, pd_error *err)
{
    if (!found || pidfd_send_signal(found->pidfd, number, NULL, 0) < 0)
        return pd_fail(err, PD_UNAVAILABLE, "the VMM has ended");
    return 0;
}

static int destroy(jails *all, jail *found, pd_error *err)
{
    if (jail_remove(all->owner, found, err) < 0)
        return -1;
    jail_free(pd_map_remove(&all->by_id, found->vm.id));
    return 0;
}

int jails_answer(jails *all, const helper_request *request, helper_reply *reply, int *fd,
                 pd_error *err)
{
    jail *found = pd_map_get(&all->by_id, request->vm_id);
    switch ((helper_verb)request->verb) {
    case HELPER_DESCRIBE:
        return describe(all->owner, &reply->host);
    case HELPER_LAUNCH:
        return found ? present(found, reply, fd, err) : launch(all, request, reply, fd, err);
    case HELPER_NEXT:
        return next(all, request->vm_id, reply, fd, err);
    case HELPER_OPEN:
        return open_handle(all->owner, found, request->handle, fd, err);
    case HELPER_SUSPEND:
        return send_signal(found, SIGSTOP, err);
    case HELPER_WAKE:
        return send_signal(found, SIGCONT, err);
    case HELPER_MEASURE:
        return usage_read(found, &reply->usage, err);
    case HELPER_DESTROY:
        return found ? destroy(all, found, err) : 0;
    }
    return pd_fail(err, PD_UNIMPLEMENTED, "there is no such request");
}
