#include "services/guest-agent/guest/service.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/random.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "services/guest-agent/file/task.h"
#include "services/guest-agent/guest/hostname.h"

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

void serve_flush(struct call *call)
{
    task_start(call, flush_disks);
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

void serve_activate(struct call *call)
{
    const ActivateRequest *request = call->request;
    pd_error err;
    if ((request->time && set_clock(request->time, &err) < 0) ||
        (request->entropy.len && reseed(request->entropy, &err) < 0) ||
        (request->hostname[0] && hostname_set(request->hostname, &err) < 0)) {
        call_finish(call, &err);
        return;
    }
    /* A fork is another sandbox, for which the keys of its parent's calls mean nothing. */
    if (!call->internal && strcmp(request->hostname, call->agent->defaults->given->hostname) != 0)
        receipts_forget(&call->agent->receipts);
    defaults_unref(call->agent->defaults);
    call->agent->defaults = defaults_new(request);
    call_reply(call, NULL);
}
