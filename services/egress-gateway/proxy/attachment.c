#include "services/egress-gateway/proxy/attachment.h"

#include <stdlib.h>

#include "services/egress-gateway/base/meters.h"
#include "services/egress-gateway/base/purse.h"

/* Timers stand still while the machine is suspended, and the lease's clock does not. */
enum { LEASE_CHECK_MS = 1000 };

struct attachment {
    guest from;
    char *id;
    intake *sockets;
    pd_policy *policy;
    bool outdated; /* a later policy could not be compiled */
    pd_timer *lease;
};

static void check_lease(void *user)
{
    attachment *attached = user;
    int64_t left_ms = guest_lease_left_ms(&attached->from);
    if (left_ms > 0)
        pd_timer_start(attached->lease, PD_MIN(left_ms, LEASE_CHECK_MS));
    else
        guest_cut_all(&attached->from, GUEST_LEASE_OVER);
}

attachment *attachment_new(const commons *shared, const char *sandbox_id, int fds[INTAKE_FD_COUNT],
                           pd_error *err)
{
    attachment *attached = pd_new(attachment);
    attached->id = pd_strdup(sandbox_id);
    attached->lease = pd_timer_new(shared->loop, check_lease, attached);
    guest_init(&attached->from, shared, attached->id);
    attached->sockets = intake_new(&attached->from, fds, err);
    if (attached->sockets)
        return attached;
    attachment_free(attached);
    return NULL;
}

void attachment_free(attachment *attached)
{
    if (!attached)
        return;
    guest_done(&attached->from);
    intake_free(attached->sockets);
    pd_policy_free(attached->policy);
    pd_timer_free(attached->lease);
    free(attached->id);
    free(attached);
}

static int enforce(attachment *attached, const Paddock__V1__EffectivePolicy *source,
                   const host_settings *settings, pd_error *err)
{
    pd_policy *policy =
        pd_policy_compile(source, settings->closed_ranges, settings->n_closed_ranges, err);
    attached->outdated = !policy;
    if (!policy) {
        attached->from.lease_end_ms = 0;
        check_lease(attached);
        return pd_wrap(err, "sandbox %s is cut off, because its policy is unusable", attached->id);
    }
    pd_auto(pd_policy) pd_policy *former = attached->policy;
    attached->from.self.policy = attached->policy = policy;
    meters_set_limits(attached->from.self.meters, source->grant ? source->grant->limits : NULL,
                      settings->default_limits);
    purse_set_budget(attached->from.self.purse, source->budget);
    guest_review(&attached->from);
    if (!former)
        intake_open(attached->sockets);
    return 0;
}

int attachment_update(attachment *attached, const Paddock__V1__EffectivePolicy *policy,
                      int64_t lease_end_ms, const host_settings *settings, pd_error *err)
{
    if (policy && enforce(attached, policy, settings, err) < 0)
        return -1;
    if (!attached->policy || attached->outdated)
        return 0;
    attached->from.lease_end_ms = lease_end_ms;
    check_lease(attached);
    authority_maintain(attached->from.shared->signer, attached->id);
    return 0;
}

int attachment_configure(attachment *attached, const host_settings *settings, pd_error *err)
{
    if (!attached->policy || attached->outdated)
        return 0;
    return enforce(attached, pd_policy_source(attached->policy), settings, err);
}
