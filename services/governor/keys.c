#include "services/governor/keys.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "paddock/internal/v1/broker.rpc.h"

enum { BROKER_TIMEOUT_MS = 3000 };

struct known_key {
    record_key key;
    int64_t used_ms;
    char *tenant_id;
};

struct tenant_keys {
    pd_rpc_channel *broker;
    pd_monitor monitor;
    pd_map known;
    bool broker_is_away;
    size_t askers;
};

static void known_key_free(void *value)
{
    struct known_key *known = value;
    if (!known)
        return;
    explicit_bzero(&known->key, sizeof known->key);
    free(known->tenant_id);
    free(known);
}

tenant_keys *tenant_keys_new(pd_rpc_channel *broker)
{
    tenant_keys *self = pd_new(tenant_keys);
    self->broker = broker;
    pd_monitor_init(&self->monitor);
    return self;
}

void tenant_keys_free(tenant_keys *self)
{
    pd_map_done(&self->known, known_key_free);
    pd_monitor_done(&self->monitor);
    free(self);
}

static bool recall(tenant_keys *self, const char *tenant_id, record_key *key)
{
    PD_LOCK(&self->monitor);
    struct known_key *known = pd_map_get(&self->known, tenant_id);
    if (!known)
        return false;
    known->used_ms = pd_monotonic_ms();
    *key = known->key;
    return true;
}

static void remember(tenant_keys *self, const char *tenant_id, const record_key *key)
{
    struct known_key *known = pd_new(struct known_key);
    *known = (struct known_key){*key, pd_monotonic_ms(), pd_strdup(tenant_id)};
    PD_LOCK(&self->monitor);
    known_key_free(pd_map_put(&self->known, tenant_id, known));
}

/* Only one thread waits for a broker that is away, since audit logs and budgets need the rest. */
static bool begin_asking(tenant_keys *self)
{
    PD_LOCK(&self->monitor);
    if (self->broker_is_away && self->askers > 0)
        return false;
    self->askers++;
    return true;
}

static void end_asking(tenant_keys *self, pd_code outcome)
{
    PD_LOCK(&self->monitor);
    self->askers--;
    self->broker_is_away = outcome == PD_UNAVAILABLE || outcome == PD_DEADLINE_EXCEEDED;
}

static int ask_broker(pd_rpc_channel *broker, const char *tenant_id, record_key *key, pd_error *err)
{
    pd_cleanup(pd_arena_wipe) pd_arena arena = {0};
    Paddock__Internal__V1__GetApprovalKeyRequest request =
        PADDOCK__INTERNAL__V1__GET_APPROVAL_KEY_REQUEST__INIT;
    request.tenant_id = (char *)tenant_id;
    Paddock__Internal__V1__GetApprovalKeyResponse *response;
    const pd_rpc_options patient = {BROKER_TIMEOUT_MS, .wait_for_ready = true};
    if (pd_call_get_approval_key(broker, &patient, &request, &arena, &response, err) < 0)
        return -1;
    if (response->key.len != sizeof key->bytes)
        return pd_fail(err, PD_INTERNAL, "the key has %zu bytes", response->key.len);
    memcpy(key->bytes, response->key.data, sizeof key->bytes);
    return 0;
}

static int fetch(tenant_keys *self, const char *tenant_id, record_key *key, pd_error *err)
{
    if (begin_asking(self)) {
        pd_error cause;
        bool given = ask_broker(self->broker, tenant_id, key, &cause) == 0;
        if (given)
            remember(self, tenant_id, key);
        end_asking(self, given ? PD_OK : cause.code);
        if (given)
            return 0;
        if (cause.code == PD_NOT_FOUND)
            return pd_fail(err, PD_NOT_FOUND, "the tenant has been deleted");
        pd_log_warn("the broker gives no key for tenant %s: %s", tenant_id, cause.message);
    }
    return pd_fail(err, PD_UNAVAILABLE,
                   "the credential-broker does not give the tenant's key; try again");
}

const record_key *tenant_keys_get(tenant_keys *self, const char *tenant_id, pd_arena *arena,
                                  pd_error *err)
{
    record_key *key = pd_arena_new(arena, record_key);
    return recall(self, tenant_id, key) || fetch(self, tenant_id, key, err) == 0 ? key : NULL;
}

void tenant_keys_forget(tenant_keys *self, int64_t before_ms)
{
    PD_LOCK(&self->monitor);
    pd_autofree struct known_key **all = (struct known_key **)pd_map_values(&self->known);
    for (struct known_key **known = all; *known; known++)
        if ((*known)->used_ms < before_ms)
            known_key_free(pd_map_remove(&self->known, (*known)->tenant_id));
}

static const char *text_of(record_label label, pd_arena *arena)
{
    return pd_arena_format(arena, "%s %s", label.column, label.name);
}

pd_db_value record_seal(const record_key *key, record_label label, ProtobufCBinaryData content,
                        pd_arena *arena)
{
    ProtobufCBinaryData sealed =
        pd_envelope_seal(key->bytes, text_of(label, arena), content, arena);
    return pd_db_bytes(sealed.data, sealed.len);
}

ProtobufCBinaryData record_next_bytes(pd_db_rows *rows)
{
    ProtobufCBinaryData bytes;
    bytes.data = pd_db_next_bytes(rows, &bytes.len);
    return bytes;
}

int record_open(const record_key *key, record_label label, ProtobufCBinaryData sealed,
                ProtobufCBinaryData *content, pd_arena *arena, pd_error *err)
{
    if (pd_envelope_open(key->bytes, text_of(label, arena), sealed, content, arena, err) < 0)
        return pd_wrap(err, "the stored %s of '%.64s'", label.column, label.name);
    return 0;
}

char *record_open_text(const record_key *key, record_label label, ProtobufCBinaryData sealed,
                       pd_arena *arena, pd_error *err)
{
    ProtobufCBinaryData content;
    return record_open(key, label, sealed, &content, arena, err) < 0 ? NULL : (char *)content.data;
}
