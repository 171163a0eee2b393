#include "services/host-worker/worker/egress/authority.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/user_text.h"
#include "paddock/internal/v1/broker.rpc.h"
#include "services/host-worker/worker/records.h"

#define RECORD_ID "broker"
/* The broker may start at the same time as the worker. */
#define FIRST_TIMEOUT_MS 15000
#define TIMEOUT_MS 5000
#define RETRY_MS 1000
#define REFRESH_MS 30000

struct authority {
    pd_rpc_channel *broker;
    int dir;
    pd_buffer roots;
    pthread_t fetcher;
    const char *certificate; /* as the broker gave it */
    pd_arena arena;          /* keeps earlier kits too, which others may still be sending */
    pd_monitor monitor;
    const trust_kit *kit;
    bool tried;
    bool closing;
};

static int adopt(authority *self, const char *certificate, pd_error *err)
{
    const trust_kit *kit =
        trust_kit_make(certificate, pd_buffer_text(&self->roots), &self->arena, err);
    if (!kit)
        return -1;
    self->certificate = pd_arena_strdup(&self->arena, certificate);
    PD_LOCK(&self->monitor);
    self->kit = kit;
    return 0;
}

static bool is_open(void *user)
{
    authority *self = user;
    PD_LOCK(&self->monitor);
    return !self->closing;
}

static int fetch(authority *self, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__GetInterceptionAuthorityRequest request =
        PADDOCK__INTERNAL__V1__GET_INTERCEPTION_AUTHORITY_REQUEST__INIT;
    Paddock__Internal__V1__GetInterceptionAuthorityResponse *response;
    pd_rpc_options options = {.timeout_ms = self->tried ? TIMEOUT_MS : FIRST_TIMEOUT_MS,
                              .wait_for_ready = true,
                              .still_wanted = is_open,
                              .user = self};
    if (pd_call_get_interception_authority(self->broker, &options, &request, &arena, &response,
                                           err) < 0)
        return -1;
    if (pd_text_equal(response->certificate, self->certificate))
        return 0;
    if (adopt(self, response->certificate, err) < 0)
        return -1;
    pd_log_info("guests will trust the interception CA %.16s", self->kit->authority_id);
    Paddock__Internal__V1__BrokerRecord record = PADDOCK__INTERNAL__V1__BROKER_RECORD__INIT;
    record.format = RECORD_FORMAT;
    record.interception_authority = response->certificate;
    return records_put(self->dir, RECORD_ID, &record.base, true, err);
}

/* Returns false once it is closing. */
static bool rest(authority *self, int64_t delay_ms)
{
    PD_LOCK(&self->monitor);
    self->tried = true;
    pd_monitor_notify(&self->monitor);
    for (int64_t due = pd_monotonic_ms() + delay_ms; !self->closing && pd_monotonic_ms() < due;)
        pd_monitor_wait_until(&self->monitor, due);
    return !self->closing;
}

static void *keep_current(void *user)
{
    authority *self = user;
    bool failing = false;
    do {
        pd_error err;
        bool failed = fetch(self, &err) < 0;
        if (failed && !failing && is_open(self))
            pd_log_warn("cannot fetch the interception CA, so guests get %s: %s",
                        self->kit ? "the last one" : "none", err.message);
        failing = failed;
    } while (rest(self, failing ? RETRY_MS : REFRESH_MS));
    return NULL;
}

static void recall(authority *self)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__BrokerRecord *record;
    pd_error err;
    if ((records_get(self->dir, RECORD_ID, &paddock__internal__v1__broker_record__descriptor,
                     &arena, &record, &err) < 0 ||
         adopt(self, record->interception_authority, &err) < 0) &&
        err.code != PD_NOT_FOUND)
        pd_log_warn("ignoring the stored interception CA: %s", err.message);
}

authority *authority_open(const char *host_dir, pd_rpc_channel *broker, const char *roots_file,
                          pd_error *err)
{
    pd_autobuffer pd_buffer roots = {0};
    if (pd_refuse_utf16(roots_file, err) < 0 ||
        pd_file_read(AT_FDCWD, roots_file, TRUST_MAX_ROOTS_SIZE, &roots, err) < 0) {
        pd_error_prefix(err, "guest.public_roots_file");
        return NULL;
    }
    int dir = records_open(host_dir, RECORDS_OF_PEERS, err);
    if (dir < 0)
        return NULL;
    authority *self = pd_new(authority);
    *self = (authority){broker, dir, pd_buffer_take(&roots)};
    pd_monitor_init(&self->monitor);
    recall(self);
    pd_assert(pthread_create(&self->fetcher, NULL, keep_current, self) == 0);
    return self;
}

void authority_free(authority *self)
{
    if (!self)
        return;
    {
        PD_LOCK(&self->monitor);
        self->closing = true;
        pd_monitor_notify(&self->monitor);
    }
    pthread_join(self->fetcher, NULL);
    pd_monitor_done(&self->monitor);
    pd_arena_done(&self->arena);
    pd_buffer_done(&self->roots);
    pd_close(&self->dir);
    free(self);
}

const trust_kit *authority_kit(authority *self)
{
    PD_LOCK(&self->monitor);
    while (!self->kit && !self->tried)
        pd_monitor_wait(&self->monitor);
    return self->kit;
}
