#include "common/audit/event.h"

#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/message/enum.h"
#include "common/message/message.h"
#include "common/message/time.h"

pd_audit_event *pd_audit_event_new(Paddock__V1__AuditKind kind, const char *action, int64_t time_us,
                                   pd_arena *arena)
{
    pd_audit_event *event = pd_message_new(arena, &paddock__v1__audit_event__descriptor);
    event->time = pd_timestamp_new(arena, time_us);
    event->kind = kind;
    event->action = (char *)action;
    event->outcome = "ok";
    return event;
}

char *pd_audit_text(const void *data, size_t length, size_t limit, pd_arena *arena)
{
    const uint8_t *bytes = data;
    bool is_text = length == 0 || pd_utf8_valid(data, length);
    size_t kept = PD_MIN(length, is_text ? limit : limit / 3);
    while (is_text && kept > 0 && kept < length && (bytes[kept] & 0xc0) == 0x80)
        kept--;
    pd_autobuffer pd_buffer text = {0};
    if (is_text && kept > 0)
        pd_buffer_append(&text, bytes, kept);
    for (size_t i = 0; !is_text && i < kept; i++) {
        bool is_plain = bytes[i] >= ' ' && bytes[i] < 0x7f && bytes[i] != '%';
        pd_buffer_printf(&text, is_plain ? "%c" : "%%%02X", bytes[i]);
    }
    if (kept < length)
        pd_buffer_printf(&text, "... (%zu bytes in all)", length);
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

void pd_audit_detail(pd_audit_event *event, const char *name, const char *value, pd_arena *arena)
{
    if (pd_text_empty(value))
        return;
    pd_autoarena pd_arena scratch = {0};
    pd_message_put(&event->base, "details", name,
                   pd_audit_text(value, strlen(value), PD_MAX_AUDIT_DETAIL, &scratch), arena);
}

Paddock__V1__AuditKind pd_audit_kind_parse(const char *word)
{
    const ProtobufCEnumDescriptor *kinds = &paddock__v1__audit_kind__descriptor;
    for (unsigned i = 0; i < kinds->n_values; i++)
        if (strcasecmp(word, pd_enum_word_of(kinds, kinds->values[i].value).text) == 0)
            return (Paddock__V1__AuditKind)kinds->values[i].value;
    return PD_AUDIT_KIND(UNSPECIFIED);
}
