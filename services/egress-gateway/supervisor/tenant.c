#include "services/egress-gateway/supervisor/tenant.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "services/egress-gateway/supervisor/host/surroundings.h"
#include "services/egress-gateway/supervisor/log/entry.h"
#include "services/egress-gateway/supervisor/log/safe.h"
#include "services/egress-gateway/supervisor/questions.h"
#include "services/egress-gateway/supervisor/refresh.h"
#include "services/egress-gateway/supervisor/rest.h"
#include "services/egress-gateway/supervisor/tool_lines.h"

enum {
    LATE_ENTRIES_MS = 30000, /* for which a sandbox that has ended can still be logged for */
    MAX_UPDATE_SANDBOXES = 1000,
};

/* What is sent before waiting for a confirmation. With the one policy that crosses it, an Update
 * stays within a message's limits on bytes and on fields. */
#define UPDATE_BUDGET (128 * PD_KIB)

#define KIND(name) PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_##name

struct tenant {
    supervisor *owner;
    char *id;
    pd_map sandboxes; /* with those that have ended */
    size_t live_count;
    pd_list pending;
    pd_list ended; /* oldest first */
    pd_task advance;

    proxy_process *proxy;
    questions *asked;
    safe *safe;
    tool_lines *lines;
    bool configured;
    /* The number of the oldest change that is still to be sent, and of the oldest that has been
     * sent and not confirmed; or 0. */
    uint64_t unsent;
    uint64_t unconfirmed;
    uint64_t update_id; /* of the last Update */
    pd_timer *confirm_timer;

    int64_t start_ms;
    bool has_served; /* the last proxy has confirmed an Update */
    int64_t rest_ms;
    bool resting;
    pd_timer *rest_timer;
    bool lingering;
    pd_timer *linger_timer;
};

const char *tenant_id(const tenant *self)
{
    return self->id;
}

bool tenant_knows(const tenant *self, const char *sandbox_id)
{
    return pd_map_get(&self->sandboxes, sandbox_id) != NULL;
}

bool tenant_has_confirmed(const tenant *self, uint64_t change_count)
{
    uint64_t oldest = self->unconfirmed ? self->unconfirmed : self->unsent;
    return !self->proxy || oldest == 0 || oldest > change_count;
}

void tenant_wake(tenant *self)
{
    pd_task_schedule(&self->advance);
}

static void note_change(tenant *self)
{
    uint64_t number = ++self->owner->change_count;
    if (!self->unsent)
        self->unsent = number;
    tenant_wake(self);
}

void tenant_update(tenant *self, attachment *sandbox)
{
    if (pd_list_empty(&sandbox->pending))
        pd_list_append(&self->pending, &sandbox->pending);
    note_change(self);
}

void tenant_reconfigure(tenant *self)
{
    self->configured = false;
    note_change(self);
}

static void send_configuration(tenant *self)
{
    to_proxy message = PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__INIT;
    message.kind_case = KIND(CONFIGURE);
    message.configure = surroundings_describe(self->owner->surroundings);
    proxy_process_send(self->proxy, &message, NULL, 0);
    self->configured = true;
}

static void send_slate(tenant *self)
{
    self->safe = safe_new(self->owner->log_folder, self->id, self->owner->journal);
    if (!self->safe)
        return;
    Paddock__Internal__V1__GatewayToProxy__Slate slate =
        PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__SLATE__INIT;
    to_proxy message = PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__INIT;
    message.kind_case = KIND(SLATE);
    message.slate = &slate;
    proxy_process_send(self->proxy, &message, &(int){safe_slate(self->safe)}, 1);
}

static void send_sockets(tenant *self, attachment *sandbox)
{
    Paddock__Internal__V1__GatewayToProxy__Attach attach =
        PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__ATTACH__INIT;
    to_proxy message = PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__INIT;
    attach.sandbox_id = sandbox->id;
    message.kind_case = KIND(ATTACH);
    message.attach = &attach;
    proxy_process_send(self->proxy, &message, sandbox->sockets.items, sandbox->sockets.count);
    sandbox->proxy_has_sockets = true;
}

static void send_detach(tenant *self, attachment *sandbox)
{
    Paddock__Internal__V1__GatewayToProxy__Detach detach =
        PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__DETACH__INIT;
    to_proxy message = PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__INIT;
    detach.sandbox_id = sandbox->id;
    message.kind_case = KIND(DETACH);
    message.detach = &detach;
    proxy_process_send(self->proxy, &message, NULL, 0);
}

/* Sends the first of the pending sandboxes that share a lease, or none. Returns the bytes sent. */
static size_t send_update(tenant *self)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__GatewayToProxy__Update update =
        PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__UPDATE__INIT;
    update.sandboxes = pd_arena_array(&arena, MAX_UPDATE_SANDBOXES, sizeof(void *));
    size_t size = 0;
    PD_LIST_EACH (node, &self->pending) {
        attachment *sandbox = PD_CONTAINER(node, attachment, pending);
        if (update.n_sandboxes == MAX_UPDATE_SANDBOXES || size >= UPDATE_BUDGET ||
            (update.n_sandboxes && sandbox->lease_end_ms != update.lease_end_ms))
            break;
        pd_list_remove(node);
        if (!sandbox->safe_has_grant)
            safe_keep_grant(self->safe, sandbox->id, sandbox->grant);
        sandbox->safe_has_grant = true;
        if (!sandbox->proxy_has_sockets)
            send_sockets(self, sandbox);
        Paddock__Internal__V1__GatewayToProxy__Update__Sandbox *item = pd_message_new(
            &arena, &paddock__internal__v1__gateway_to_proxy__update__sandbox__descriptor);
        item->sandbox_id = sandbox->id;
        item->policy = sandbox->proxy_has_policy ? NULL : sandbox->policy;
        sandbox->proxy_has_policy = true;
        size += protobuf_c_message_get_packed_size(&item->base);
        update.sandboxes[update.n_sandboxes++] = item;
        update.lease_end_ms = sandbox->lease_end_ms;
    }
    to_proxy message = PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__INIT;
    message.id = ++self->update_id;
    message.kind_case = KIND(UPDATE);
    message.update = &update;
    proxy_process_send(self->proxy, &message, NULL, 0);
    return size;
}

/* An Update goes last even if it is empty, since its Done confirms all that went before. */
static void send_changes(tenant *self)
{
    if (!self->configured)
        send_configuration(self);
    size_t size = send_update(self);
    while (size < UPDATE_BUDGET && !pd_list_empty(&self->pending))
        size += send_update(self);
    self->unconfirmed = self->unsent;
    if (pd_list_empty(&self->pending))
        self->unsent = 0;
    pd_timer_start(self->confirm_timer, self->owner->settings->confirm_timeout_ms);
}

/* A proxy sends a sandbox's last entries before it confirms the detachment. */
static void drop_ended_grants(tenant *self)
{
    PD_LIST_EACH (node, &self->ended) {
        attachment *sandbox = PD_CONTAINER(node, attachment, pending);
        if (sandbox->safe_has_grant)
            safe_keep_grant(self->safe, sandbox->id, NULL);
        sandbox->safe_has_grant = false;
    }
}

static void take_done(tenant *self, uint64_t update_id)
{
    if (update_id != self->update_id)
        return;
    self->has_served = true;
    self->unconfirmed = 0;
    pd_timer_stop(self->confirm_timer);
    if (!self->unsent)
        drop_ended_grants(self);
    refreshes_review(self->owner->refreshes);
    tenant_wake(self);
}

static void give_up_waiting(void *user)
{
    tenant *self = user;
    pd_log_warn("the proxy of tenant %s has not confirmed a change in time, and is killed",
                self->id);
    proxy_process_kill(self->proxy);
}

static void forget(tenant *self, attachment *sandbox)
{
    pd_map_remove(&self->sandboxes, sandbox->id);
    safe_keep_grant(self->safe, sandbox->id, NULL);
    attachment_free(sandbox);
}

static void forget_ended_before(tenant *self, int64_t time_ms)
{
    PD_LIST_EACH (node, &self->ended) {
        attachment *sandbox = PD_CONTAINER(node, attachment, pending);
        if (sandbox->end_ms >= time_ms)
            break;
        forget(self, sandbox);
    }
}

static void take_run(tenant *self, Paddock__V1__EgressLogEntry *const *entries, size_t count)
{
    attachment *sandbox = pd_map_get(&self->sandboxes, entries[0]->sandbox_id);
    if (!sandbox)
        return;
    const journal_source source = {self->id, sandbox->id, sandbox->grant};
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__EgressLogEntry **kept = pd_arena_array(&arena, count, sizeof(void *));
    size_t kept_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (allowance_take(&sandbox->entries, pd_monotonic_us()))
            kept[kept_count++] = entry_sanitize(entries[i], pd_wall_us(), &arena);
        else
            journal_count_excess(self->owner->journal, &source, entries[i]);
    }
    journal_add(self->owner->journal, &source, kept, kept_count);
}

static void take_entries(tenant *self, const from_proxy *message)
{
    Paddock__V1__EgressLogEntry *const *entries = message->log->entries;
    for (size_t start = 0, end = 0; start < message->log->n_entries; start = end) {
        while (end < message->log->n_entries &&
               pd_text_equal(entries[end]->sandbox_id, entries[start]->sandbox_id))
            end++;
        take_run(self, entries + start, end - start);
    }
    safe_mark_taken(self->safe, message->id);
}

static void received(void *user, const from_proxy *message)
{
    tenant *self = user;
    if (message->kind_case == PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_DONE)
        take_done(self, message->id);
    else if (message->kind_case == PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_LOG)
        take_entries(self, message);
    else if (message->kind_case == PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__KIND_OPEN_TOOLS)
        tool_lines_open(self->lines, message);
    else
        questions_take(self->asked, message);
}

static void drop_proxy(tenant *self)
{
    questions_free(pd_take(self->asked));
    tool_lines_free(pd_take(self->lines));
    proxy_process_free(pd_take(self->proxy));
    safe_close(pd_take(self->safe));
    pd_timer_stop(self->confirm_timer);
    self->unconfirmed = 0;
}

static void rest(tenant *self)
{
    self->rest_ms = rest_after(self->rest_ms, pd_monotonic_ms() - self->start_ms, self->has_served);
    self->resting = true;
    pd_timer_start(self->rest_timer, self->rest_ms);
}

static void end_rest(void *user)
{
    tenant *self = user;
    self->resting = false;
    tenant_wake(self);
}

static void proxy_ended(void *user, const char *how)
{
    tenant *self = user;
    drop_proxy(self);
    if (how) {
        pd_log_warn("the proxy of tenant %s %s", self->id, how);
        rest(self);
    }
    refreshes_review(self->owner->refreshes);
    tenant_wake(self);
}

static void start_proxy(tenant *self)
{
    static const proxy_handlers handlers = {received, proxy_ended};
    supervisor *owner = self->owner;
    pd_error err;
    self->start_ms = pd_monotonic_ms();
    self->has_served = false;
    self->proxy =
        proxy_process_start(owner->loop, owner->spawner_socket, self->id, &handlers, self, &err);
    if (!self->proxy) {
        pd_log_error("cannot start the proxy of tenant %s: %s", self->id, err.message);
        rest(self);
        return;
    }
    self->asked = questions_new(owner->broker, owner->governor, self->proxy, &self->sandboxes);
    send_slate(self);
    self->lines = tool_lines_new(owner->tools, self->proxy, &self->sandboxes);
    tenant_reconfigure(self);
    pd_autofree attachment **all = (attachment **)pd_map_values(&self->sandboxes);
    for (attachment **each = all; *each; each++) {
        (*each)->proxy_has_sockets = (*each)->proxy_has_policy = (*each)->safe_has_grant = false;
        if ((*each)->policy)
            tenant_update(self, *each);
    }
}

static void advance(void *user)
{
    tenant *self = user;
    if (!self->proxy) {
        if (self->live_count == 0)
            tenant_free(self);
        else if (!self->resting)
            start_proxy(self);
        return;
    }
    if (self->unconfirmed || !proxy_process_listens(self->proxy))
        return;
    forget_ended_before(self, pd_monotonic_ms() - LATE_ENTRIES_MS);
    if (self->unsent)
        send_changes(self);
    else if (self->live_count == 0 && (!self->lingering || self->owner->closing))
        proxy_process_dismiss(self->proxy);
}

static void end_lingering(void *user)
{
    tenant *self = user;
    self->lingering = false;
    tenant_wake(self);
}

static tenant *tenant_new(supervisor *owner, const char *id)
{
    tenant *self = pd_new(tenant);
    *self = (tenant){.owner = owner,
                     .id = pd_strdup(id),
                     .confirm_timer = pd_timer_new(owner->loop, give_up_waiting, self),
                     .rest_timer = pd_timer_new(owner->loop, end_rest, self),
                     .linger_timer = pd_timer_new(owner->loop, end_lingering, self)};
    pd_list_init(&self->pending);
    pd_list_init(&self->ended);
    pd_task_init(&self->advance, owner->loop, advance, self);
    pd_map_put(&owner->tenants, id, self);
    return self;
}

void tenant_adopt(supervisor *owner, const char *id, attachment *sandbox)
{
    tenant *self = pd_map_get(&owner->tenants, id);
    if (!self)
        self = tenant_new(owner, id);
    attachment *earlier = pd_map_put(&self->sandboxes, sandbox->id, sandbox);
    if (earlier)
        attachment_free(earlier);
    sandbox->owner = self;
    self->live_count++;
}

void tenant_release(tenant *self, attachment *sandbox)
{
    if (self->proxy && sandbox->proxy_has_sockets)
        send_detach(self, sandbox);
    sandbox->end_ms = pd_monotonic_ms();
    pd_list_remove(&sandbox->pending);
    pd_list_append(&self->ended, &sandbox->pending);
    if (--self->live_count == 0) {
        self->lingering = true;
        pd_timer_start(self->linger_timer, self->owner->settings->linger_ms);
    }
    note_change(self);
}

void tenant_free(tenant *self)
{
    drop_proxy(self);
    forget_ended_before(self, INT64_MAX);
    pd_map_remove(&self->owner->tenants, self->id);
    pd_task_cancel(&self->advance);
    pd_timer_free(self->confirm_timer);
    pd_timer_free(self->rest_timer);
    pd_timer_free(self->linger_timer);
    free(self->id);
    free(self);
}
