#include "services/guest-agent/guest/service.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/random.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "services/guest-agent/egress/connections.h"
#include "services/guest-agent/egress/trust.h"
#include "services/guest-agent/file/task.h"
#include "services/guest-agent/guest/activation.h"
#include "services/guest-agent/guest/hostname.h"
#include "services/guest-agent/monitor/outbox.h"
#include "services/guest-agent/process/table.h"
#include "services/guest-agent/volume/volumes.h"

void serve_ping(struct call *call)
{
    call_reply(call, NULL);
}

static int set_clock(const Google__Protobuf__Timestamp *time, pd_error *err)
{
    if (clock_settime(CLOCK_REALTIME, &(struct timespec){time->seconds, time->nanos}) < 0)
        return pd_fail_errno(err, errno, "cannot set the clock");
    return 0;
}

void serve_set_clock(struct call *call)
{
    const SetClockRequest *request = call->request;
    pd_error err;
    if (request->time && set_clock(request->time, &err) < 0)
        call_finish(call, &err);
    else
        call_reply(call, NULL);
}

static int flush_disks(struct task *task, pd_error *err)
{
    (void)task;
    sync();
    /* Unlike sync, this says whether it worked. */
    pd_autoclose int root = open("/", O_RDONLY | O_CLOEXEC);
    if (root < 0 || syncfs(root) < 0)
        return pd_fail_errno(err, errno, "cannot write the guest's cache to its disk");
    return TASK_DONE;
}

static int conclude_flush(struct task *task, pd_error *err)
{
    (void)err;
    outbox_read_ahead(task->call->agent->outbox);
    return TASK_DONE;
}

void serve_flush(struct call *call)
{
    outbox_flush(call->agent->outbox);
    task_start(call, flush_disks)->conclude = conclude_flush;
}

void serve_relay_volumes(struct call *call)
{
    volumes_serve(call->agent->volumes, pd_take(call->stream), call->request);
    call_finish(call, NULL);
}

static void replace_defaults(struct agent *agent, const ActivateRequest *given, bool trusting)
{
    struct defaults *replaced = agent->defaults;
    agent->defaults = defaults_new(given, trusting);
    defaults_unref(replaced);
}

/* It waits in the task's state, since even half an installation changes the defaults. */
struct trust_outcome {
    pd_error err;
    bool installed;
};

static int install_trust(struct task *task, pd_error *err)
{
    (void)err;
    struct trust_outcome *outcome = task->state;
    trust_install(task->request, &outcome->err);
    outcome->installed = trust_is_installed();
    return TASK_DONE;
}

static int conclude_trust(struct task *task, pd_error *err)
{
    struct agent *agent = task->call->agent;
    const struct trust_outcome *outcome = task->state;
    const InstallTrustRequest *kit = task->request;
    replace_defaults(agent, agent->defaults->given, outcome->installed);
    activation_publish(agent->defaults, false);
    pd_text_copy(agent->authority_id, sizeof agent->authority_id,
                 outcome->err.code == PD_OK ? kit->authority_id : "");
    return outcome->err.code == PD_OK ? TASK_DONE : pd_fail_with(err, &outcome->err);
}

void serve_install_trust(struct call *call)
{
    struct task *task = task_start(call, install_trust);
    task->state = pd_arena_new(&call->arena, struct trust_outcome);
    task->conclude = conclude_trust;
}

/* Clones of a snapshot would otherwise all draw the same numbers. */
static int reseed(ProtobufCBinaryData entropy, pd_error *err)
{
    /* Kept from the first time, since users can remove the device's name. */
    static int device = -1;
    if (device < 0)
        device = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    pd_autofree struct rand_pool_info *pool = pd_alloc(sizeof *pool + entropy.len);
    pool->entropy_count = (int)entropy.len * 8;
    pool->buf_size = (int)entropy.len;
    memcpy(pool->buf, entropy.data, entropy.len);
    if (device < 0 || ioctl(device, RNDADDENTROPY, pool) < 0 || ioctl(device, RNDRESEEDCRNG) < 0)
        return pd_fail_errno(err, errno, "cannot reseed the kernel's generator");
    return 0;
}

void settle_activation(void *user)
{
    struct agent *agent = user;
    if (!agent->settling.pending)
        return;
    agent->settling.pending = false;
    if (agent->settling.renamed)
        hostname_write_files(agent->defaults->given->hostname);
    activation_publish(agent->defaults, agent->settling.unobserved);
}

/* A fork is another sandbox, for which the keys of its parent's calls mean nothing. */
static void become_sandbox(struct agent *agent, bool is_another)
{
    agent->activated = true;
    outbox_reset(agent->outbox);
    if (is_another)
        receipts_forget(&agent->receipts);
}

void serve_activate(struct call *call)
{
    struct agent *agent = call->agent;
    const ActivateRequest *request = call->request;
    pd_error err;
    if ((request->time && set_clock(request->time, &err) < 0) ||
        (request->entropy.len && reseed(request->entropy, &err) < 0) ||
        (request->hostname[0] && hostname_set(request->hostname, &err) < 0)) {
        call_finish(call, &err);
        return;
    }
    bool is_empty = workload_is_empty(&agent->processes->workload);
    bool is_another = strcmp(request->hostname, agent->defaults->given->hostname) != 0;
    if (request->reset_connections && !is_empty && connections_reset(&err) < 0)
        pd_log_warn("old connections may hang: %s", err.message);
    if (!call->internal)
        become_sandbox(agent, is_another);
    replace_defaults(agent, request, agent->defaults->trusting);
    agent->settling.pending = true;
    agent->settling.renamed = request->hostname[0] && (is_another || call->internal);
    agent->settling.unobserved = is_empty;
    pd_timer_start(agent->settling.timer, 0);

    ActivateResponse response = PADDOCK__INTERNAL__V1__ACTIVATE_RESPONSE__INIT;
    response.authority_id = agent->authority_id;
    response.has_volumes = volumes_any(agent->volumes);
    call_reply(call, &response.base);
}
