/* CredentialService and ToolCredentialService. */
#include <strings.h>

#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/call/rights.h"
#include "common/message/message.h"
#include "common/policy/binding.h"
#include "common/policy/secret_name.h"
#include "paddock/internal/v1/broker.rpc.h"
#include "paddock/internal/v1/toolshed.rpc.h"
#include "services/credential-broker/authority.h"
#include "services/credential-broker/issuer/issuer.h"
#include "services/credential-broker/secrets/store.h"
#include "services/credential-broker/secrets/value.h"

static int check_grant(const pd_rpc_context *context, const char *text, pd_egress_grant *grant,
                       pd_error *err)
{
    const struct broker *broker = context->user;
    if (grants_check(broker->grants, text, context->peer.host, pd_wall_ms(), grant, context->arena,
                     err) < 0)
        return -1;
    return broker_check_tenant_id(grant->sandbox.tenant_id, err);
}

static bool is_open_to(const pd_egress_grant *grant, const struct stored_secret *stored)
{
    return stored->description && pd_owner_admits(stored->description->owner, grant->owner);
}

static int open_values(const struct tenant_key *key, const char *tenant_id,
                       const struct stored_secret *stored,
                       Paddock__Internal__V1__LeasedSecret *leased, pd_arena *arena, pd_error *err)
{
    Paddock__V1__Secret *secret = leased->secret = stored->description;
    secret->n_labels = 0;
    struct value_place place = {tenant_id, secret->id, secret->version};
    struct value_place before = {tenant_id, secret->id, secret->version - 1};
    if (value_open(key, place, stored->sealed_value, &leased->value, arena, err) < 0 ||
        (stored->sealed_previous.len &&
         value_open(key, before, stored->sealed_previous, &leased->previous_value, arena, err) < 0))
        return pd_wrap(err, "the value of secret %s", secret->name);
    return 0;
}

static int lease_secrets(pd_rpc_context *context,
                         const Paddock__Internal__V1__LeaseSecretsRequest *request,
                         Paddock__Internal__V1__LeaseSecretsResponse *response, pd_error *err)
{
    const struct broker *broker = context->user;
    pd_arena *arena = context->arena;
    pd_egress_grant grant;
    if (check_grant(context, request->grant, &grant, err) < 0)
        return -1;
    const char *tenant_id = grant.sandbox.tenant_id;
    size_t count = 0;
    while (grant.secret_names[count])
        count++;
    struct stored_secret *stored;
    if (secrets_find_named(broker->db, tenant_id, grant.secret_names, count, &stored, arena, err) <
        0)
        return -1;

    auto_tenant_key struct tenant_key key;
    response->secrets =
        pd_arena_array(arena, PD_MAX(count, PD_MAX_POLICY_SECRETS), sizeof *response->secrets);
    for (size_t i = 0; i < count; i++) {
        /* A name in a policy may since have passed to another owner's secret. */
        if (!is_open_to(&grant, &stored[i]))
            continue;
        Paddock__Internal__V1__LeasedSecret *leased =
            pd_message_new(arena, &paddock__internal__v1__leased_secret__descriptor);
        if ((response->n_secrets == 0 &&
             broker_tenant_key(broker, tenant_id, false, &key, err) < 0) ||
            open_values(&key, tenant_id, &stored[i], leased, arena, err) < 0)
            return -1;
        response->secrets[response->n_secrets++] = leased;
    }
    return issuer_lease(broker, &grant, time(NULL), response, arena, err);
}

static int take_secret_permit(pd_rpc_context *context,
                              const Paddock__Internal__V1__TakeSecretPermitRequest *request,
                              Paddock__Internal__V1__TakeSecretPermitResponse *response,
                              pd_error *err)
{
    const struct broker *broker = context->user;
    const char *name = request->secret_name;
    pd_egress_grant grant;
    if (check_grant(context, request->grant, &grant, err) < 0)
        return -1;
    if (!pd_secret_names_include(grant.secret_names, name))
        return pd_fail(err, PD_PERMISSION_DENIED, "the grant does not name that secret");
    struct stored_secret *stored;
    if (secrets_find_named(broker->db, grant.sandbox.tenant_id, &name, 1, &stored, context->arena,
                           err) < 0)
        return -1;
    if (!is_open_to(&grant, stored))
        return secrets_fail_not_found(name, err);
    return secrets_take_permit(broker->db, stored->description, &response->retry_after_milliseconds,
                               err);
}

static int issue_interception_certificate(
    pd_rpc_context *context,
    const Paddock__Internal__V1__IssueInterceptionCertificateRequest *request,
    Paddock__Internal__V1__IssueInterceptionCertificateResponse *response, pd_error *err)
{
    pd_egress_grant grant;
    if (check_grant(context, request->grant, &grant, err) < 0)
        return -1;
    response->certificate =
        authority_delegate(context->user, grant.sandbox.tenant_id, request->public_key, time(NULL),
                           context->arena, err);
    return response->certificate ? 0 : -1;
}

static int get_interception_authority(
    pd_rpc_context *context, const Paddock__Internal__V1__GetInterceptionAuthorityRequest *request,
    Paddock__Internal__V1__GetInterceptionAuthorityResponse *response, pd_error *err)
{
    (void)request;
    response->certificate = authority_certificate(context->user, time(NULL), context->arena, err);
    return response->certificate ? 0 : -1;
}

static int describe_secrets(pd_rpc_context *context,
                            const Paddock__Internal__V1__DescribeSecretsRequest *request,
                            Paddock__Internal__V1__DescribeSecretsResponse *response, pd_error *err)
{
    const struct broker *broker = context->user;
    if (request->n_names > PD_MAX_POLICY_SECRETS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a sandbox may use at most %d secrets",
                       PD_MAX_POLICY_SECRETS);
    struct stored_secret *stored;
    if (broker_check_tenant_id(request->tenant_id, err) < 0 ||
        secrets_find_named(broker->db, request->tenant_id, (const char *const *)request->names,
                           request->n_names, &stored, context->arena, err) < 0)
        return -1;
    response->secrets = pd_arena_array(context->arena, request->n_names, sizeof *response->secrets);
    for (size_t i = 0; i < request->n_names; i++) {
        if (!stored[i].description)
            return secrets_fail_not_found(request->names[i], err);
        response->secrets[response->n_secrets++] = stored[i].description;
    }
    if (!request->sends_tokens)
        return 0;
    return issuer_prepare(broker, request->tenant_id, &(struct issuer_key){0}, context->arena, err);
}

typedef Paddock__Internal__V1__LeaseToolSecretsRequest tool_lease;

/* What keeps the secret out of that header, or NULL. It is judged as a policy's header rule is. */
static const char *obstacle_to(const Paddock__V1__Secret *secret, const tool_lease *request,
                               const char *header)
{
    const Paddock__V1__SecretBinding *binding = secret->binding;
    if (*secret->owner || secret->kind == PADDOCK__V1__SECRET_KIND__SECRET_KIND_AWS)
        return "a tool server takes only tokens that have no owner";
    if (!binding->any_header_rule && !pd_binding_names_host(binding, request->host))
        return "it is not bound to that host";
    if (!request->secure && !binding->allow_plain_http)
        return "it goes only over TLS";
    if (!pd_binding_takes_method(binding, "POST") || !pd_binding_takes_path(binding, request->path))
        return "it is not bound to POST requests for that path";
    if (binding->n_headers && !pd_binding_takes_header(binding, header))
        return "it is not bound to that header";
    return NULL;
}

static int admit_tool_use(const struct broker *broker, const tool_lease *request, size_t index,
                          struct stored_secret **stored, pd_arena *arena, pd_error *err)
{
    const char *name = request->uses[index]->secret_name;
    if (secrets_find_named(broker->db, request->tenant_id, &name, 1, stored, arena, err) < 0)
        return -1;
    const Paddock__V1__Secret *secret = (*stored)->description;
    if (!secret) {
        (void)secrets_fail_not_found(name, err);
        return -1;
    }
    const char *obstacle = obstacle_to(secret, request, request->uses[index]->header);
    if (obstacle)
        return pd_fail(err, PD_PERMISSION_DENIED, "the secret %s may not go to %s: %s",
                       secret->name, request->host, obstacle);
    for (size_t i = 0; i < index; i++)
        if (strcasecmp(request->uses[i]->secret_name, name) == 0)
            return 0;
    uint32_t wait_ms;
    if (secrets_take_permit(broker->db, secret, &wait_ms, err) < 0)
        return -1;
    return wait_ms
               ? pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_RATE_LIMITED,
                                "the secret %s has had its requests for this minute", secret->name)
               : 0;
}

static int lease_tool_secrets(pd_rpc_context *context, const tool_lease *request,
                              Paddock__Internal__V1__LeaseToolSecretsResponse *response,
                              pd_error *err)
{
    const struct broker *broker = context->user;
    pd_arena *arena = context->arena;
    if (request->n_uses > PD_MAX_POLICY_SECRETS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a tool server may use at most %d secrets",
                       PD_MAX_POLICY_SECRETS);
    if (broker_check_tenant_id(request->tenant_id, err) < 0)
        return -1;
    auto_tenant_key struct tenant_key key;
    response->secrets = pd_arena_array(arena, request->n_uses, sizeof *response->secrets);
    for (size_t i = 0; i < request->n_uses; i++) {
        struct stored_secret *stored;
        Paddock__Internal__V1__LeasedSecret *leased = response->secrets[response->n_secrets++] =
            pd_message_new(arena, &paddock__internal__v1__leased_secret__descriptor);
        if (admit_tool_use(broker, request, i, &stored, arena, err) < 0 ||
            (i == 0 && broker_tenant_key(broker, request->tenant_id, false, &key, err) < 0) ||
            open_values(&key, request->tenant_id, stored, leased, arena, err) < 0)
            return -1;
    }
    return 0;
}

void broker_serve_credentials(struct broker *broker, pd_rpc_server *server)
{
    static const pd_credential_service_handlers handlers = {
        .lease_secrets = lease_secrets,
        .take_secret_permit = take_secret_permit,
        .issue_interception_certificate = issue_interception_certificate,
        .get_interception_authority = get_interception_authority,
        .describe_secrets = describe_secrets,
    };
    pd_serve_credential_service(server, &handlers, broker);
    static const pd_tool_credential_service_handlers for_tools = {lease_tool_secrets};
    pd_serve_tool_credential_service(server, &for_tools, broker);
}
