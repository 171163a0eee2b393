#include "services/api-gateway/e2b/control/settings.h"

#include "services/api-gateway/e2b/errors.h"

int e2b_drop_settings(json_t *body, const struct e2b_lacking *settings, pd_error *err)
{
    for (; settings->field; settings++) {
        const json_t *value = json_object_get(body, settings->field);
        pd_auto(json_t) json_t *harmless = json_loads(settings->harmless, JSON_DECODE_ANY, NULL);
        if (value && !json_is_null(value) && !json_equal(value, harmless)) {
            e2b_unsupported(settings->feature, err);
            return pd_wrap(err, "%s", settings->field);
        }
        json_object_del(body, settings->field);
    }
    return 0;
}

json_t *e2b_take_member(json_t *body, const char *field)
{
    json_t *member = json_object_get(body, field);
    member = json_is_null(member) ? NULL : json_incref(member);
    json_object_del(body, field);
    return member;
}

int e2b_decode(const ProtobufCMessageDescriptor *descriptor, const json_t *body, pd_arena *arena,
               void *message, pd_error *err)
{
    return pd_json_to_message(descriptor, body, PD_JSON_REFUSE_UNKNOWN, arena, message, err);
}
