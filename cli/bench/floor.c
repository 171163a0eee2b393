#include "cli/bench/floor.h"

#include <string.h>

#include "cli/bench/census.h"
#include "cli/fleet/services.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "paddock/internal/v1/records.pb-c.h"

enum { MAX_RECORD_SIZE = 65536 };

static bool is_snapshot_of(const char *path, const Paddock__V1__Sandbox *sandbox)
{
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer text = {0};
    Paddock__Internal__V1__SnapshotRecord *record = NULL;
    if (pd_file_read(AT_FDCWD, path, MAX_RECORD_SIZE, &text, NULL) < 0 ||
        pd_json_decode(&paddock__internal__v1__snapshot_record__descriptor, text.data, text.length,
                       PD_JSON_IGNORE_UNKNOWN, &arena, &record, NULL) < 0)
        return false;
    const Paddock__V1__Shape *shape = record->shape;
    return record->saved && pd_text_equal(record->template_, sandbox->template_) && shape &&
           shape->vcpus == sandbox->shape->vcpus &&
           shape->memory_mib == sandbox->shape->memory_mib &&
           shape->disk_mib == sandbox->shape->disk_mib;
}

static const char *find_snapshot(const member *host, const Paddock__V1__Sandbox *sandbox)
{
    pd_arena *arena = host->fleet->arena;
    const char *folder = pd_arena_format(arena, "%s/worker/snapshots", member_host_dir(host));
    size_t count = 0;
    char **names = pd_directory_list(AT_FDCWD, folder, arena, &count, NULL);
    for (size_t i = 0; names && i < count; i++) {
        const char *suffix = strchrnul(names[i], '.');
        if (pd_text_equal(suffix, ".json") &&
            is_snapshot_of(pd_arena_format(arena, "%s/%s", folder, names[i]), sandbox))
            return pd_arena_copy(arena, names[i], (size_t)(suffix - names[i]));
    }
    return NULL;
}

static const char *copy_text(const floor_meter *meter, const json_t *reply, const char *name)
{
    const char *text = json_string_value(json_object_get(reply, name));
    return pd_arena_strdup(meter->arena, text ? text : "");
}

int floor_open(floor_meter *meter, const fleet *f, const Paddock__V1__Sandbox *sandbox,
               pd_error *err)
{
    member helper = member_beside(f, &helper_kind, sandbox);
    const char *snapshot = helper.fleet ? find_snapshot(&helper, sandbox) : NULL;
    if (!snapshot)
        return pd_fail(err, PD_NOT_FOUND, "%s has no snapshot of the template %s here",
                       sandbox->host_id, sandbox->template_);
    const char *words[] = {
        "--snapshot", snapshot,
        "--vcpus",    pd_arena_format(f->arena, "%u", sandbox->shape->vcpus),
        "--memory",   pd_arena_format(f->arena, "%u", sandbox->shape->memory_mib),
        NULL};
    pd_auto(json_t) json_t *greeting = NULL;
    const char **argv = service_command(&helper, "floor", words, err);
    if (!argv ||
        partner_start(&meter->program, "the floor", &(launch){.argv = argv}, &greeting, err) < 0)
        return -1;
    meter->arena = f->arena;
    meter->vmm_version = copy_text(meter, greeting, "vmmVersion");
    return 0;
}

void floor_close(floor_meter *meter)
{
    partner_stop(&meter->program);
}

static json_t *words_json(const char *const *argv)
{
    json_t *words = json_array();
    while (argv && *argv)
        json_array_append_new(words, json_string(*argv++));
    return words;
}

int floor_start(floor_meter *meter, floor_vms *vms, pd_error *err)
{
    pd_auto(json_t) json_t *reply = NULL;
    json_t *order =
        json_pack("{s:s, s:I, s:I, s:o}", "do", "start", "count", (json_int_t)vms->count, "atOnce",
                  (json_int_t)vms->at_once, "argv", words_json(vms->command));
    if (partner_ask(&meter->program, order, &reply, err) < 0)
        return -1;
    vms->microseconds = reply_number(reply, "microseconds");
    vms->pids = pd_arena_array(meter->arena, vms->count, sizeof *vms->pids);
    for (size_t i = 0; i < vms->count; i++)
        vms->pids[i] = (pid_t)json_integer_value(json_array_get(json_object_get(reply, "pids"), i));
    return 0;
}

int floor_end(floor_meter *meter, pd_error *err)
{
    return partner_time(&meter->program, json_pack("{s:s}", "do", "end"), &(int64_t){0}, err);
}

int floor_time_start(floor_meter *meter, floor_vms vms, int64_t *microseconds, pd_error *err)
{
    if (floor_start(meter, &vms, err) < 0)
        return -1;
    *microseconds = vms.microseconds;
    return floor_end(meter, err);
}

int floor_run(floor_meter *meter, const char *const *argv, int64_t *microseconds,
              const char **output, pd_error *err)
{
    pd_auto(json_t) json_t *reply = NULL;
    json_t *order = json_pack("{s:s, s:o}", "do", "run", "argv", words_json(argv));
    if (partner_ask(&meter->program, order, &reply, err) < 0)
        return -1;
    *microseconds = reply_number(reply, "microseconds");
    if (output)
        *output = copy_text(meter, reply, "output");
    return 0;
}

int floor_transfer(floor_meter *meter, bool inwards, const char *path, uint64_t bytes,
                   int64_t *microseconds, pd_error *err)
{
    json_t *order = json_pack("{s:s, s:s, s:I}", "do", inwards ? "write" : "read", "path", path,
                              "bytes", (json_int_t)bytes);
    return partner_time(&meter->program, order, microseconds, err);
}

int floor_save(floor_meter *meter, int64_t *microseconds, pd_error *err)
{
    return partner_time(&meter->program, json_pack("{s:s}", "do", "save"), microseconds, err);
}
