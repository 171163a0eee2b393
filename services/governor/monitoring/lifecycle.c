#include "services/governor/monitoring/lifecycle.h"

#include <ctype.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/message/time.h"

#define EVENT(type) PADDOCK__V1__EVENT_TYPE__EVENT_TYPE_##type

/* EVENT_TYPE_ROLLED_BACK is "rolled", `glue` and "back". */
static char *name_of(Paddock__V1__EventType type, char glue, pd_arena *arena)
{
    const ProtobufCEnumValue *value =
        protobuf_c_enum_descriptor_get_value(&paddock__v1__event_type__descriptor, (int)type);
    char *name = pd_arena_strdup(arena, value ? value->name + strlen("EVENT_TYPE_") : "changed");
    for (char *at = name; *at; at++)
        *at = (char)(*at == '_' ? glue : tolower(*at));
    return name;
}

static void describe_origin(const Paddock__V1__Sandbox *sandbox, pd_buffer *text)
{
    if (*sandbox->parent_sandbox_id)
        pd_buffer_printf(text, " from the sandbox %s", sandbox->parent_sandbox_id);
    else if (*sandbox->image)
        pd_buffer_printf(text, " from the image %s", sandbox->image);
    else if (*sandbox->template_)
        pd_buffer_printf(text, " from the template %s", sandbox->template_);
}

pd_log_entry *lifecycle_entry(const Paddock__V1__Event *event, pd_arena *arena)
{
    const Paddock__V1__Sandbox *sandbox = event->sandbox;
    pd_autobuffer pd_buffer text = {0};
    pd_buffer_append_text(&text, name_of(event->type, ' ', arena));
    if (event->type == EVENT(CREATED))
        describe_origin(sandbox, &text);
    if (*event->detail)
        pd_buffer_printf(&text, ": %s", event->detail);
    pd_log_entry *entry = pd_log_entry_new(arena, PD_LOG_ENTRY_SOURCE(LIFECYCLE),
                                           event->type == EVENT(FAILED) ? PD_LOG_ENTRY_LEVEL(ERROR)
                                                                        : PD_LOG_ENTRY_LEVEL(INFO),
                                           name_of(event->type, '_', arena), pd_buffer_text(&text));
    entry->time = event->time;
    if (*sandbox->host_id)
        pd_log_entry_put(entry, "host", sandbox->host_id, arena);
    return entry;
}

pd_audit_event *lifecycle_event(const Paddock__V1__Event *event, pd_arena *arena)
{
    const Paddock__V1__Sandbox *sandbox = event->sandbox;
    pd_audit_event *audited =
        pd_audit_event_new(PD_AUDIT_KIND(LIFECYCLE), name_of(event->type, '_', arena),
                           pd_timestamp_us(event->time), arena);
    audited->sandbox_id = sandbox->id;
    audited->chain = sandbox->chain;
    pd_audit_detail(audited, "detail", event->detail, arena);
    pd_audit_detail(audited, "host_id", sandbox->host_id, arena);
    if (event->type == EVENT(FAILED))
        audited->outcome = "failed";
    if (event->type != EVENT(CREATED))
        return audited;
    pd_audit_detail(audited, "template", sandbox->template_, arena);
    pd_audit_detail(audited, "image_digest", sandbox->image_digest, arena);
    pd_audit_detail(audited, "parent_sandbox_id", sandbox->parent_sandbox_id, arena);
    pd_audit_detail(audited, "parent_snapshot_id", sandbox->parent_snapshot_id, arena);
    return audited;
}
