#include "services/host-worker/volumes/access.h"

#include <errno.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/reason.h"
#include "common/message/time.h"
#include "common/stream/unary.h"
#include "paddock/internal/v1/directory.methods.h"
#include "paddock/internal/v1/volume.methods.h"

enum {
    GRANT_TIMEOUT_MS = 10000,
    BATCH_TIMEOUT_MS = 60000,
    FIRST_PAUSE_MS = 50,
    LONGEST_PAUSE_MS = 1000,
    /* A guest decides how often a batch fails. */
    LOG_INTERVAL_MS = 60000,
};

struct volume_access {
    const volume_peers *peers;
    const volume_owner *owner;
    const char *volume_id;
    pd_list attempts;

    char *grant;
    int64_t asked_ms, renew_ms, expire_ms;
    pd_unary *renewal;
    bool refused; /* for good: the sandbox is no longer this host's */

    pd_task proceed;
    pd_timer *pause; /* after a failure, nothing is tried until it fires */
    bool pausing;
    int64_t pause_ms;
    pd_error trouble;
    int64_t quiet_until_ms;
};

typedef struct attempt {
    pd_list link;
    volume_access *access;
    fs_batch *batch;
    batch_callback *done;
    void *user;
    pd_unary *call; /* NULL while it waits */
} attempt;

static void report(volume_access *self, const char *outcome, const pd_error *cause)
{
    if (pd_monotonic_ms() < self->quiet_until_ms)
        return;
    self->quiet_until_ms = pd_monotonic_ms() + LOG_INTERVAL_MS;
    pd_log_warn("the sandbox %s %s the volume %s: %s", self->owner->sandbox_id, outcome,
                self->volume_id, cause->message);
}

static void back_off(volume_access *self, const pd_error *cause)
{
    self->trouble = *cause;
    report(self, "waits for", cause);
    if (self->pausing)
        return;
    self->pausing = true;
    self->pause_ms = PD_MIN(PD_MAX(2 * self->pause_ms, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
    pd_timer_start(self->pause, self->pause_ms);
}

static void finish(attempt *ended, const fs_answer *answer, int error)
{
    pd_list_remove(&ended->link);
    ended->done(ended->user, answer, error);
    free(ended);
}

/* The errno for a failure that another try would meet again, or 0. */
static int final_error(const pd_error *cause)
{
    if (pd_error_is(cause, PD_REASON_STORE_FULL))
        return ENOSPC;
    switch (cause->code) {
    case PD_UNAVAILABLE:
    case PD_DEADLINE_EXCEEDED:
    case PD_CANCELLED:
    case PD_RESOURCE_EXHAUSTED:
    case PD_UNAUTHENTICATED:
        return 0;
    case PD_NOT_FOUND:
        return ESTALE;
    default:
        return EIO;
    }
}

static void take_answer(void *user, const void *response, const pd_error *err)
{
    attempt *tried = user;
    volume_access *self = tried->access;
    tried->call = NULL;
    if (err && err->code == PD_UNAUTHENTICATED)
        self->renew_ms = self->expire_ms = 0;
    if (err && !final_error(err)) {
        back_off(self, err);
        return;
    }
    self->trouble.code = PD_OK;
    self->pause_ms = 0;
    const Paddock__Internal__V1__RunVolumeBatchResponse *ran = response;
    if (err)
        report(self, "cannot use", err);
    finish(tried, err ? NULL : ran->answer, err ? final_error(err) : EIO);
}

static void send_batch(volume_access *self, attempt *next)
{
    Paddock__Internal__V1__RunVolumeBatchRequest request =
        PADDOCK__INTERNAL__V1__RUN_VOLUME_BATCH_REQUEST__INIT;
    request.grant = self->grant;
    request.batch = next->batch;
    const pd_method *method = &pd_method_run_volume_batch;
    next->call = pd_unary_start(self->peers->call(self->peers->user, method), &request.base,
                                method->response, BATCH_TIMEOUT_MS, take_answer, next);
}

static void take_grant(void *user, const void *response, const pd_error *err)
{
    volume_access *self = user;
    self->renewal = NULL;
    pd_task_schedule(&self->proceed);
    if (!err) {
        const Paddock__Internal__V1__GrantVolumeResponse *given = response;
        free(self->grant);
        self->grant = pd_strdup(given->grant);
        self->renew_ms = self->asked_ms + pd_duration_ms(given->lifetime) / 2;
        self->expire_ms = self->asked_ms + pd_duration_ms(given->lifetime);
    } else if (err->code == PD_PERMISSION_DENIED || err->code == PD_FAILED_PRECONDITION ||
               err->code == PD_NOT_FOUND) {
        self->refused = true;
        report(self, "has lost", err);
    } else if (pd_monotonic_ms() < self->expire_ms) {
        self->renew_ms = PD_MIN(pd_monotonic_ms() + LONGEST_PAUSE_MS, self->expire_ms);
    } else {
        back_off(self, err);
    }
}

static void renew(volume_access *self)
{
    Paddock__Internal__V1__GrantVolumeRequest request =
        PADDOCK__INTERNAL__V1__GRANT_VOLUME_REQUEST__INIT;
    request.sandbox_id = (char *)self->owner->sandbox_id;
    request.generation = self->owner->generation;
    request.volume_id = (char *)self->volume_id;
    const pd_method *method = &pd_method_grant_volume;
    self->asked_ms = pd_monotonic_ms();
    self->renewal = pd_unary_start(self->peers->call(self->peers->user, method), &request.base,
                                   method->response, GRANT_TIMEOUT_MS, take_grant, self);
}

static attempt *first_waiting(volume_access *self)
{
    PD_LIST_EACH (node, &self->attempts)
        if (!PD_CONTAINER(node, attempt, link)->call)
            return PD_CONTAINER(node, attempt, link);
    return NULL;
}

/* A grant is renewed only when it is used, so an idle sandbox costs the scheduler nothing. */
static void proceed(void *user)
{
    volume_access *self = user;
    const int64_t now_ms = pd_monotonic_ms();
    for (attempt *next; !self->pausing && (next = first_waiting(self));) {
        if (self->refused) {
            finish(next, NULL, EIO);
            continue;
        }
        if (now_ms >= self->renew_ms && !self->renewal)
            renew(self);
        if (now_ms >= self->expire_ms)
            return;
        send_batch(self, next);
    }
}

static void end_pause(void *user)
{
    volume_access *self = user;
    self->pausing = false;
    proceed(self);
}

volume_access *volume_access_new(pd_loop *loop, const volume_peers *peers,
                                 const volume_owner *owner, const char *volume_id)
{
    volume_access *self = pd_new(volume_access);
    *self = (volume_access){peers, owner, volume_id};
    pd_list_init(&self->attempts);
    pd_task_init(&self->proceed, loop, proceed, self);
    self->pause = pd_timer_new(loop, end_pause, self);
    return self;
}

void volume_access_free(volume_access *self)
{
    for (pd_list *node; (node = pd_list_shift(&self->attempts));) {
        attempt *dropped = PD_CONTAINER(node, attempt, link);
        pd_unary_cancel(dropped->call);
        free(dropped);
    }
    pd_unary_cancel(self->renewal);
    pd_task_cancel(&self->proceed);
    pd_timer_free(self->pause);
    free(self->grant);
    free(self);
}

void volume_access_run(volume_access *self, fs_batch *batch, batch_callback *done, void *user)
{
    attempt *added = pd_new(attempt);
    *added = (attempt){.access = self, .batch = batch, .done = done, .user = user};
    pd_list_append(&self->attempts, &added->link);
    pd_task_schedule(&self->proceed);
}

const pd_error *volume_access_trouble(const volume_access *self)
{
    bool troubled = self->trouble.code != PD_OK && !pd_list_empty(&self->attempts);
    return troubled ? &self->trouble : NULL;
}
