#include "services/scheduler/policy/snapshot.h"

#include <string.h>
#include <time.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"

#define NAME_CHARACTERS PD_LOWER_CASE_AND_DIGITS "-_"

struct snapshot snapshot_new(const struct sandbox *sandbox, snapshot_kind kind, bool disk_only,
                             int64_t history_now, pd_arena *arena)
{
    const char *id = new_id(arena);
    return (struct snapshot){.id = id,
                             .data_id = id,
                             .tenant_id = sandbox->tenant_id,
                             .sandbox_id = sandbox->id,
                             .kind = kind,
                             .name = "",
                             .create_time = history_now,
                             .disk_only = disk_only,
                             .for_build = sandbox->for_build,
                             .shape = sandbox->shape,
                             .template = sandbox->template,
                             .runtime = sandbox->runtime,
                             .parent_id = sandbox->last_snapshot_id,
                             .host_id = sandbox->host_id};
}

struct snapshot snapshot_new_upload(const char *tenant_id, struct shape shape, int64_t now,
                                    pd_arena *arena)
{
    struct sandbox nobody = sandbox_new(tenant_id, arena);
    nobody.id = nobody.template = "";
    nobody.for_build = true;
    nobody.shape = shape;
    return snapshot_new(&nobody, SNAPSHOT_MANUAL, true, now, arena);
}

void snapshot_set_platform(struct snapshot *snapshot, const pd_platform *platform, pd_arena *arena)
{
    pd_autobuffer pd_buffer bytes = {0};
    if (platform)
        pd_message_encode(&platform->base, &bytes);
    if (bytes.length > 0 && bytes.length <= MAX_PLATFORM_BYTES)
        snapshot->platform = (ProtobufCBinaryData){
            bytes.length, (uint8_t *)pd_arena_copy(arena, bytes.data, bytes.length)};
}

const pd_platform *snapshot_platform(const struct snapshot *snapshot, pd_arena *arena)
{
    pd_platform *platform;
    if (snapshot->platform.len == 0 ||
        pd_message_decode(&paddock__internal__v1__platform__descriptor, snapshot->platform.data,
                          snapshot->platform.len, arena, &platform, NULL) < 0)
        return NULL;
    return platform;
}

int snapshot_check_name(const char *name, pd_error *err)
{
    size_t length = strspn(name, NAME_CHARACTERS);
    const char *end = name + length;
    if (length > 0 && *end == ':' && end[1] && strcmp(end, ":default") != 0)
        end += 1 + strspn(end + 1, NAME_CHARACTERS ".");
    if (*end != '\0' || end - name > MAX_SNAPSHOT_NAME || name[0] == '-')
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%.80s' is no name for a snapshot; use up to %d lower-case letters, "
                       "digits, '_' and '-', and do not start with '-'. It may end in a tag such "
                       "as ':v1.2', but not in ':default'",
                       name, MAX_SNAPSHOT_NAME);
    return 0;
}

bool snapshot_is_in_history(const struct snapshot *snapshot, const struct sandbox *sandbox)
{
    return pd_text_equal(snapshot->sandbox_id, sandbox->id) ||
           pd_text_equal(snapshot->id, sandbox->parent_snapshot_id);
}

int snapshot_fail_not_found(const char *id_or_name, pd_error *err)
{
    return pd_fail_reason(
        err, PD_NOT_FOUND, PD_REASON_SNAPSHOT_NOT_FOUND,
        "snapshot '%.80s' was not found; it may have been deleted or have expired", id_or_name);
}

/* RFC 3339, exact, so that a time from a message finds its snapshot. */
static const char *time_text(int64_t time, pd_arena *arena)
{
    const Google__Protobuf__Timestamp *timestamp = pd_timestamp_new(arena, time);
    struct tm parts;
    gmtime_r(&(time_t){timestamp->seconds}, &parts);
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts);
    return pd_arena_format(arena, "%s.%06dZ", text, timestamp->nanos / 1000);
}

int snapshot_fail_too_early(const char *sandbox_id, int64_t time, int64_t oldest, int64_t newest,
                            pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    if (!oldest)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_SNAPSHOT_NOT_FOUND,
                              "sandbox %s has no snapshots", sandbox_id);
    return pd_fail_reason(
        err, PD_NOT_FOUND, PD_REASON_SNAPSHOT_NOT_FOUND,
        "sandbox %s has no snapshot as early as %s; its snapshots are from %s to %s", sandbox_id,
        time_text(time, &arena), time_text(oldest, &arena), time_text(newest, &arena));
}

Paddock__V1__Snapshot *snapshot_describe(const struct snapshot *snapshot, pd_arena *arena)
{
    Paddock__V1__Snapshot *message = pd_message_new(arena, &paddock__v1__snapshot__descriptor);
    message->id = (char *)snapshot->id;
    message->sandbox_id = (char *)snapshot->sandbox_id;
    message->kind = snapshot->kind;
    message->name = (char *)snapshot->name;
    message->create_time = pd_timestamp_new(arena, snapshot->create_time);
    message->disk_only = snapshot->disk_only;
    message->shape = shape_describe(snapshot->shape, arena);
    message->template_ = (char *)snapshot->template;
    message->parent_snapshot_id = (char *)snapshot->parent_id;
    message->stored_bytes = snapshot->stored_bytes;
    message->stall_microseconds = snapshot->stall_us;
    return message;
}
