#include "services/scheduler/auth/seal.h"

#include <sodium.h>

#define VERSION 1

struct box {
    uint8_t version;
    uint8_t nonce[crypto_secretbox_NONCEBYTES];
    uint8_t tag[crypto_secretbox_MACBYTES];
    uint8_t ciphertext[];
};

_Static_assert(sizeof(struct digest) == crypto_secretbox_KEYBYTES, "a digest serves as a key");

ProtobufCBinaryData seal_message(const struct digest *key, const ProtobufCMessage *message,
                                 pd_arena *arena)
{
    size_t length = protobuf_c_message_get_packed_size(message);
    struct box *box = pd_arena_alloc(arena, sizeof *box + length);
    box->version = VERSION;
    randombytes_buf(box->nonce, sizeof box->nonce);
    protobuf_c_message_pack(message, box->ciphertext);
    crypto_secretbox_detached(box->ciphertext, box->tag, box->ciphertext, length, box->nonce,
                              key->bytes);
    return (ProtobufCBinaryData){sizeof *box + length, (uint8_t *)box};
}

void *unseal_message(const struct digest *key, ProtobufCBinaryData sealed,
                     const ProtobufCMessageDescriptor *descriptor, pd_arena *arena)
{
    const struct box *box = (const struct box *)sealed.data;
    if (sealed.len < sizeof *box || box->version != VERSION)
        return NULL;
    size_t length = sealed.len - sizeof *box;
    pd_autofree uint8_t *plain = pd_alloc(length + 1);
    void *message;
    if (crypto_secretbox_open_detached(plain, box->ciphertext, box->tag, length, box->nonce,
                                       key->bytes) != 0 ||
        pd_message_decode(descriptor, plain, length, arena, &message, NULL) < 0)
        return NULL;
    return message;
}

void seal_environment(const struct secret *secret, struct sandbox *sandbox,
                      const environment *variables, pd_arena *arena)
{
    struct digest key = secret_digest(secret, "environment", sandbox->tenant_id);
    sandbox->environment = seal_message(&key, &variables->base, arena);
}

static void *unseal_part(const struct secret *secret, const struct sandbox *sandbox,
                         const char *part, ProtobufCBinaryData sealed,
                         const ProtobufCMessageDescriptor *descriptor, pd_arena *arena,
                         pd_error *err)
{
    struct digest key = secret_digest(secret, part, sandbox->tenant_id);
    void *message = unseal_message(&key, sealed, descriptor, arena);
    if (!message)
        pd_error_set(err, PD_DATA_LOSS, "",
                     "the %s of sandbox %s is unreadable; the scheduler needs the "
                     "access_token.secret_file that it had when the sandbox was created",
                     part, sandbox->id);
    return message;
}

environment *unseal_environment(const struct secret *secret, const struct sandbox *sandbox,
                                pd_arena *arena, pd_error *err)
{
    return unseal_part(secret, sandbox, "environment", sandbox->environment,
                       &paddock__v1__create_sandbox_request__descriptor, arena, err);
}

void seal_policy(const struct secret *secret, struct sandbox *sandbox, const policy_record *record,
                 pd_arena *arena)
{
    struct digest key = secret_digest(secret, "policy", sandbox->tenant_id);
    sandbox->policy = seal_message(&key, &record->base, arena);
    sandbox->rule_sets = network_includes(record->policy, arena);
}

policy_record *unseal_policy(const struct secret *secret, const struct sandbox *sandbox,
                             pd_arena *arena, pd_error *err)
{
    if (sandbox->policy.len > 0)
        return unseal_part(secret, sandbox, "policy", sandbox->policy,
                           &paddock__internal__v1__policy_record__descriptor, arena, err);
    network_policy *none = network_normal_copy(NULL, false, arena, err);
    return none ? network_record(none, NULL, 0, arena, err) : NULL;
}

void seal_defaults(const struct secret *secret, struct sandbox *sandbox,
                   const template_record *defaults, pd_arena *arena)
{
    struct digest key = secret_digest(secret, "template", sandbox->tenant_id);
    if (defaults)
        sandbox->operation->start->defaults = seal_message(&key, &defaults->base, arena);
}

int unseal_defaults(const struct secret *secret, const struct sandbox *sandbox,
                    template_record **defaults, pd_arena *arena, pd_error *err)
{
    ProtobufCBinaryData sealed = sandbox->operation->start->defaults;
    *defaults = NULL;
    if (sealed.len == 0)
        return 0;
    *defaults = unseal_part(secret, sandbox, "template", sealed,
                            &paddock__internal__v1__template_record__descriptor, arena, err);
    return *defaults ? 0 : -1;
}
