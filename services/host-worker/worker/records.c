#include "services/host-worker/worker/records.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/json/json.h"

#define MAX_RECORD_SIZE PD_MIB
#define SUFFIX ".json"

int record_read(int dir, const char *name, const ProtobufCMessageDescriptor *descriptor,
                pd_arena *arena, void *record, pd_error *err)
{
    pd_autobuffer pd_buffer text = {0};
    pd_auto(json_t) json_t *value = NULL;
    if (pd_file_read(dir, name, MAX_RECORD_SIZE, &text, err) < 0)
        return -1;
    if (pd_json_parse(text.data, text.length, &value, err) < 0)
        return pd_wrap(err, "%s", name);
    json_int_t format = json_integer_value(json_object_get(value, "format"));
    if (format < 1)
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s does not state its format", name);
    if (format > RECORD_FORMAT)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s is in format %lld and this release reads up to %d; upgrade Paddock",
                       name, format, RECORD_FORMAT);
    if (pd_json_to_message(descriptor, value, PD_JSON_REFUSE_UNKNOWN, arena, record, err) < 0)
        return pd_wrap(err, "%s", name);
    return 0;
}

int records_open(const char *host_dir, const char *kind, pd_error *err)
{
    pd_autofree char *path = pd_format("%s/worker/%s", host_dir, kind);
    if (pd_directory_make(path, 0700, err) < 0)
        return -1;
    int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return dir < 0 ? pd_fail_errno(err, errno, "cannot open %s", path) : dir;
}

int records_get(int dir, const char *id, const ProtobufCMessageDescriptor *descriptor,
                pd_arena *arena, void *record, pd_error *err)
{
    pd_autofree char *name = pd_format("%s" SUFFIX, id);
    return record_read(dir, name, descriptor, arena, record, err);
}

int records_put(int dir, const char *id, const ProtobufCMessage *record, bool durable,
                pd_error *err)
{
    pd_autofree char *name = pd_format("%s" SUFFIX, id);
    pd_autobuffer pd_buffer text = {0};
    pd_json_encode(record, 0, &text);
    return pd_file_replace(dir, name, text.data, text.length, 0600, durable, err);
}

void records_remove(int dir, const char *id)
{
    pd_autofree char *name = pd_format("%s" SUFFIX, id);
    if (unlinkat(dir, name, 0) < 0 && errno != ENOENT)
        pd_log_warn("cannot remove the record %s: %s", name, strerrordesc_np(errno));
}

record_entry *records_load(int dir, const ProtobufCMessageDescriptor *descriptor, pd_arena *arena,
                           pd_error *err)
{
    size_t count;
    char **names = pd_directory_list(dir, ".", arena, &count, err);
    if (!names)
        return NULL;
    record_entry *entries = pd_arena_array(arena, count + 1, sizeof *entries);
    record_entry *next = entries;
    for (size_t i = 0; i < count; i++) {
        size_t id_length = strcspn(names[i], ".");
        pd_error cause = {PD_INVALID_ARGUMENT, .message = "it was left half written"};
        if (strcmp(names[i] + id_length, SUFFIX) == 0 &&
            record_read(dir, names[i], descriptor, arena, &next->record, &cause) == 0) {
            next++->id = pd_arena_copy(arena, names[i], id_length);
        } else if (cause.code == PD_INVALID_ARGUMENT) {
            pd_log_warn("removing the record %s: %s", names[i], cause.message);
            unlinkat(dir, names[i], 0);
        } else {
            (void)pd_fail_with(err, &cause);
            return NULL;
        }
    }
    return entries;
}
