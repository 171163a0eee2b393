/* SecretService. */
#include <string.h>

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/policy/binding.h"
#include "common/policy/policy.h"
#include "common/policy/secret_name.h"
#include "paddock/v1/secrets.rpc.h"
#include "services/credential-broker/broker.h"
#include "services/credential-broker/secrets/calls.h"
#include "services/credential-broker/secrets/store.h"
#include "services/credential-broker/secrets/value.h"

#define MAX_BINDING_BYTES (32 * PD_KIB)
#define MAX_LABELS 64
#define MAX_LABEL_BYTES (32 * PD_KIB)

struct change;
/* Fills the response. It may run more than once. */
typedef int change_work(pd_db_transaction *transaction, const struct change *change, pd_error *err);

struct change {
    const char *tenant_id;
    const pd_caller *caller;
    const struct tenant_key *key;
    pd_arena *arena;
    const void *request;
    void *response;
    change_work *work;
    struct call_record record;
};

static int attempt_change(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct change *change = user;
    bool found;
    if (secrets_lock_tenant(transaction, change->tenant_id, err) < 0 ||
        calls_find(transaction, &change->record, &found, change->response, change->arena, err) < 0)
        return -1;
    if (found)
        return 0;
    if (change->work(transaction, change, err) < 0)
        return -1;
    calls_save(transaction, &change->record, change->response);
    return 0;
}

/* The whole tenant's secrets are for admins to write, though any member may use them. */
static int check_writer(const pd_caller *caller, const char *owner, pd_error *err)
{
    if (pd_role_includes(caller->role, PD_ROLE(ADMIN)))
        return 0;
    if (!*owner)
        return pd_fail(err, PD_PERMISSION_DENIED,
                       "writing a secret of the whole tenant needs a key with ROLE_ADMIN; a key "
                       "that has an owner may write that owner's");
    if (!pd_text_equal(owner, caller->owner))
        return pd_fail_reason(err, PD_PERMISSION_DENIED, PD_REASON_NOT_OWNER,
                              "writing a secret of %s needs a key of that owner, or an admin's",
                              owner);
    return 0;
}

static int find_to_write(pd_db_transaction *transaction, const struct change *change,
                         const char *id_or_name, struct stored_secret *stored, pd_error *err)
{
    if (secrets_find(transaction, change->tenant_id, id_or_name, stored, change->arena, err) < 0)
        return -1;
    return check_writer(change->caller, stored->description->owner, err);
}

static int run_change(pd_rpc_context *context, const void *request, void *response,
                      change_work *work, pd_error *err)
{
    const struct broker *broker = context->user;
    pd_caller caller;
    auto_tenant_key struct tenant_key key;
    if (pd_caller_of(context, &caller, err) < 0 || check_writer(&caller, caller.owner, err) < 0 ||
        broker_tenant_key(broker, caller.tenant_id, true, &key, err) < 0)
        return -1;
    struct change change = {caller.tenant_id, &caller,  &key, context->arena,
                            request,          response, work};
    if (calls_prepare(&change.record, &key, &caller, request, err) < 0)
        return -1;
    return pd_db_transact(broker->db, attempt_change, &change, err);
}

static int set_labels(Paddock__V1__Secret *secret, pd_string_map labels, pd_arena *arena,
                      pd_error *err)
{
    size_t size = 0;
    for (size_t i = 0; i < labels.count; i++) {
        if (!*labels.pairs[i]->key)
            return pd_fail(err, PD_INVALID_ARGUMENT, "each label needs a name");
        size += strlen(labels.pairs[i]->key) + strlen(labels.pairs[i]->value);
    }
    if (labels.count > MAX_LABELS || size > MAX_LABEL_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "labels has %zu entries and %zu bytes; the limits are %d and %zu",
                       labels.count, size, MAX_LABELS, MAX_LABEL_BYTES);
    secret->n_labels = 0;
    secret->labels = NULL;
    pd_message_put_all(&secret->base, "labels", labels, arena);
    return 0;
}

/* `given` may be NULL, which is an error. */
static int set_binding(Paddock__V1__Secret *secret, const Paddock__V1__SecretBinding *given,
                       pd_arena *arena, pd_error *err)
{
    secret->binding = given ? pd_message_copy(arena, &given->base)
                            : pd_message_new(arena, &paddock__v1__secret_binding__descriptor);
    if (pd_binding_normalize(secret->binding, arena, err) < 0)
        return pd_wrap(err, "binding");
    if (protobuf_c_message_get_packed_size(&secret->binding->base) > MAX_BINDING_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "binding has more than %zu KiB; use wildcards",
                       MAX_BINDING_BYTES / PD_KIB);
    return 0;
}

static int add_version(const struct change *change, struct stored_secret *stored,
                       const Paddock__V1__SecretValue *value, pd_error *err)
{
    Paddock__V1__Secret *secret = stored->description;
    Paddock__V1__SecretKind kind;
    if (value_check(value, &kind, err) < 0)
        return -1;
    if (secret->kind && secret->kind != kind)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "secret %s cannot change between a token and AWS credentials; delete it and "
                       "create it again",
                       secret->name);
    secret->kind = kind;
    struct value_place place = {change->tenant_id, secret->id, ++secret->version};
    stored->sealed_previous = stored->sealed_value;
    stored->sealed_value = value_seal(change->key, place, value, change->arena);
    return 0;
}

static int create_work(pd_db_transaction *transaction, const struct change *change, pd_error *err)
{
    const Paddock__V1__CreateSecretRequest *request = change->request;
    Paddock__V1__CreateSecretResponse *response = change->response;
    pd_arena *arena = change->arena;
    Paddock__V1__Secret *secret = pd_message_new(arena, &paddock__v1__secret__descriptor);
    struct stored_secret stored = {secret};
    secret->id = pd_arena_alloc(arena, PD_ID_SIZE);
    pd_random_id(secret->id);
    secret->name = request->name;
    secret->owner = pd_owner_normalize(
        request->owner ? request->owner->value : change->caller->owner, arena, err);
    if (!secret->owner || check_writer(change->caller, secret->owner, err) < 0 ||
        pd_secret_name_check(request->name, err) < 0 ||
        add_version(change, &stored, request->value, err) < 0 ||
        set_binding(secret, request->binding, arena, err) < 0 ||
        set_labels(secret, PD_STRING_MAP(request, labels), arena, err) < 0 ||
        secrets_check_room(transaction, change->tenant_id, request->name, err) < 0)
        return -1;
    secret->placeholder = pd_secret_placeholder(secret->name, arena);
    secret->create_time = secret->update_time = pd_timestamp_new(arena, pd_wall_us());
    secrets_save(transaction, change->tenant_id, &stored);
    response->secret = secret;
    return 0;
}

static int rebind(const struct change *change, struct stored_secret *stored, pd_error *err)
{
    const Paddock__V1__UpdateSecretRequest *request = change->request;
    Paddock__V1__Secret *secret = stored->description;
    const Paddock__V1__SecretBinding *before = secret->binding;
    if (set_binding(secret, request->binding, change->arena, err) < 0)
        return -1;
    const char *widened = pd_binding_widening(before, secret->binding);
    if (widened && !request->value)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "binding.%s would let secret %s go where it could not before; give the "
                       "value again with this change",
                       widened, secret->name);
    /* Scrubbing the old value from a new host's answers would tell that host a right guess. */
    if (pd_binding_adds_hosts(before, secret->binding))
        stored->sealed_previous = (ProtobufCBinaryData){0};
    return 0;
}

static int update_work(pd_db_transaction *transaction, const struct change *change, pd_error *err)
{
    const Paddock__V1__UpdateSecretRequest *request = change->request;
    Paddock__V1__UpdateSecretResponse *response = change->response;
    pd_arena *arena = change->arena;
    struct stored_secret stored;
    if (find_to_write(transaction, change, request->secret, &stored, err) < 0 ||
        (request->value && add_version(change, &stored, request->value, err) < 0) ||
        (request->binding && rebind(change, &stored, err) < 0) ||
        (request->labels &&
         set_labels(stored.description, PD_STRING_MAP(request->labels, labels), arena, err) < 0))
        return -1;
    stored.description->update_time = pd_timestamp_new(arena, pd_wall_us());
    secrets_save(transaction, change->tenant_id, &stored);
    response->secret = stored.description;
    return 0;
}

static int delete_work(pd_db_transaction *transaction, const struct change *change, pd_error *err)
{
    const Paddock__V1__DeleteSecretRequest *request = change->request;
    struct stored_secret stored;
    if (find_to_write(transaction, change, request->secret, &stored, err) < 0)
        return -1;
    secrets_remove(transaction, stored.description->id);
    return 0;
}

static int create_secret(pd_rpc_context *context, const Paddock__V1__CreateSecretRequest *request,
                         Paddock__V1__CreateSecretResponse *response, pd_error *err)
{
    return run_change(context, request, response, create_work, err);
}

static int update_secret(pd_rpc_context *context, const Paddock__V1__UpdateSecretRequest *request,
                         Paddock__V1__UpdateSecretResponse *response, pd_error *err)
{
    return run_change(context, request, response, update_work, err);
}

static int delete_secret(pd_rpc_context *context, const Paddock__V1__DeleteSecretRequest *request,
                         Paddock__V1__DeleteSecretResponse *response, pd_error *err)
{
    return run_change(context, request, response, delete_work, err);
}

struct lookup {
    pd_caller caller;
    const char *id_or_name;
    pd_arena *arena;
    struct stored_secret found;
};

static int look_up(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct lookup *lookup = user;
    return secrets_find(transaction, lookup->caller.tenant_id, lookup->id_or_name, &lookup->found,
                        lookup->arena, err);
}

static int get_secret(pd_rpc_context *context, const Paddock__V1__GetSecretRequest *request,
                      Paddock__V1__GetSecretResponse *response, pd_error *err)
{
    const struct broker *broker = context->user;
    struct lookup lookup = {.id_or_name = request->secret, .arena = context->arena};
    if (pd_caller_of(context, &lookup.caller, err) < 0 ||
        pd_db_transact(broker->db, look_up, &lookup, err) < 0)
        return -1;
    response->secret = lookup.found.description;
    return 0;
}

static int list_secrets(pd_rpc_context *context, const Paddock__V1__ListSecretsRequest *request,
                        Paddock__V1__ListSecretsResponse *response, pd_error *err)
{
    const struct broker *broker = context->user;
    pd_caller caller;
    pd_page page;
    if (pd_caller_of(context, &caller, err) < 0 ||
        pd_page_parse(request->page_size, request->page_token, &page, err) < 0)
        return -1;
    return secrets_list(broker->db, caller.tenant_id, &page, response, context->arena, err);
}

void broker_serve_secrets(struct broker *broker, pd_rpc_server *server)
{
    static const pd_secret_service_handlers handlers = {
        .create_secret = create_secret,
        .get_secret = get_secret,
        .list_secrets = list_secrets,
        .update_secret = update_secret,
        .delete_secret = delete_secret,
    };
    pd_serve_secret_service(server, &handlers, broker);
}
