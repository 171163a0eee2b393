#include "services/credential-broker/secrets/value.h"

#include <string.h>

#include "common/message/message.h"
#include "common/policy/secret_name.h"

static int check_text(const char *field, const char *text, pd_error *err)
{
    size_t length = strlen(text);
    if (length == 0 || length > MAX_VALUE_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s must have 1 to %zu bytes", field,
                       MAX_VALUE_BYTES);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ' || text[i] == 0x7f)
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "%s has a line break or another control character, which no header can "
                           "carry; remove it",
                           field);
    if (strstr(text, PD_PLACEHOLDER_PREFIX) && strstr(text, PD_PLACEHOLDER_SUFFIX))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "%s holds a placeholder; give the real credential, from outside any sandbox",
                       field);
    return 0;
}

static int check_aws(const Paddock__V1__AwsCredentials *aws, pd_error *err)
{
    if (check_text("value.aws.access_key_id", aws->access_key_id, err) < 0 ||
        check_text("value.aws.secret_access_key", aws->secret_access_key, err) < 0)
        return -1;
    if (strpbrk(aws->access_key_id, "/, "))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "value.aws.access_key_id may hold no slash, comma or space; check that it "
                       "has not changed places with secret_access_key");
    return *aws->session_token ? check_text("value.aws.session_token", aws->session_token, err) : 0;
}

int value_check(const Paddock__V1__SecretValue *value, Paddock__V1__SecretKind *kind, pd_error *err)
{
    if (value && value->kind_case == PADDOCK__V1__SECRET_VALUE__KIND_TOKEN) {
        *kind = PADDOCK__V1__SECRET_KIND__SECRET_KIND_TOKEN;
        return check_text("value.token", value->token, err);
    }
    if (value && value->kind_case == PADDOCK__V1__SECRET_VALUE__KIND_AWS) {
        *kind = PADDOCK__V1__SECRET_KIND__SECRET_KIND_AWS;
        return check_aws(value->aws, err);
    }
    return pd_fail(err, PD_INVALID_ARGUMENT, "give value.token or value.aws");
}

static char *label_for(struct value_place place)
{
    return pd_format("secret %s %s %u", place.tenant_id, place.secret_id, place.version);
}

ProtobufCBinaryData value_seal(const struct tenant_key *key, struct value_place place,
                               const Paddock__V1__SecretValue *value, pd_arena *arena)
{
    pd_autofree char *label = label_for(place);
    pd_autobuffer pd_buffer plain = {0};
    pd_message_encode(&value->base, &plain);
    ProtobufCBinaryData sealed = envelope_seal(key, label, plain.data, plain.length, arena);
    explicit_bzero(plain.data, plain.length);
    return sealed;
}

int value_open(const struct tenant_key *key, struct value_place place, ProtobufCBinaryData sealed,
               Paddock__V1__SecretValue **value, pd_arena *arena, pd_error *err)
{
    pd_autofree char *label = label_for(place);
    ProtobufCBinaryData plain;
    if (envelope_open(key, label, sealed, &plain, arena, err) < 0)
        return -1;
    int result = pd_message_decode(&paddock__v1__secret_value__descriptor, plain.data, plain.len,
                                   arena, value, err);
    explicit_bzero(plain.data, plain.len);
    return result;
}
