#include "services/egress-gateway/supervisor/log/entry.h"

#include <string.h>

#include "common/base/random.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/policy/match.h"
#include "common/policy/secret_name.h"

enum {
    MAX_ADDRESS = 64,
    MAX_METHOD = 32,
    MAX_PATH = 256,
    MAX_RULE = 256,
    MAX_DETAIL = 1024,
    MAX_STATUS = 999,
};

static char *cleaned(const char *text, size_t limit, pd_arena *arena)
{
    char *copy = pd_arena_copy(arena, text, strnlen(text, limit));
    for (char *c = copy; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = ' ';
    pd_utf8_repair(copy);
    return copy;
}

static bool is_one_of(const ProtobufCEnumDescriptor *values, int number)
{
    return protobuf_c_enum_descriptor_get_value(values, number) != NULL;
}

static void copy_secret_names(const Paddock__V1__EgressLogEntry *from,
                              Paddock__V1__EgressLogEntry *to, pd_arena *arena)
{
    size_t count = PD_MIN(from->n_secrets, PD_MAX_POLICY_SECRETS);
    to->secrets = pd_arena_array(arena, count, sizeof(char *));
    for (; to->n_secrets < count; to->n_secrets++)
        to->secrets[to->n_secrets] =
            cleaned(from->secrets[to->n_secrets], PD_MAX_SECRET_NAME, arena);
}

static Google__Protobuf__Timestamp *past_time(const Google__Protobuf__Timestamp *time,
                                              int64_t now_us, pd_arena *arena)
{
    int64_t time_us = pd_timestamp_us(time);
    return pd_timestamp_new(arena, time_us > 0 && time_us < now_us ? time_us : now_us);
}

Paddock__V1__EgressLogEntry *entry_sanitize(const Paddock__V1__EgressLogEntry *entry,
                                            int64_t now_us, pd_arena *arena)
{
    Paddock__V1__EgressLogEntry *copy = pd_message_new(arena, entry->base.descriptor);
    copy->time = past_time(entry->time, now_us, arena);
    copy->end_time = past_time(entry->end_time, now_us, arena);
    if (is_one_of(&paddock__v1__protocol__descriptor, (int)entry->protocol))
        copy->protocol = entry->protocol;
    /* An entry without a verdict is the gateway's own. */
    bool has_verdict =
        entry->verdict && is_one_of(&paddock__v1__verdict__descriptor, (int)entry->verdict);
    copy->verdict = has_verdict ? entry->verdict : PADDOCK__V1__VERDICT__VERDICT_FAILED;
    copy->host = cleaned(entry->host, PD_HOST_SIZE - 1, arena);
    copy->port = entry->port <= UINT16_MAX ? entry->port : 0;
    copy->address = cleaned(entry->address, MAX_ADDRESS, arena);
    copy->method = cleaned(entry->method, MAX_METHOD, arena);
    copy->path = cleaned(entry->path, PD_MIN(strcspn(entry->path, "?"), MAX_PATH), arena);
    copy->status = entry->status <= MAX_STATUS ? entry->status : 0;
    copy->rule = cleaned(entry->rule, MAX_RULE, arena);
    copy->detail = cleaned(entry->detail, MAX_DETAIL, arena);
    copy->approval_id = cleaned(entry->approval_id, PD_ID_SIZE - 1, arena);
    copy_secret_names(entry, copy, arena);
    copy->sent_bytes = entry->sent_bytes;
    copy->received_bytes = entry->received_bytes;
    copy->count = PD_MAX(entry->count, 1);
    return copy;
}
