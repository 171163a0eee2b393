#include "services/api-gateway/e2b/control/volume_forms.h"

#include <string.h>

#include "common/message/message.h"
#include "common/message/optional.h"
#include "services/api-gateway/e2b/control/query.h"
#include "services/api-gateway/e2b/control/settings.h"
#include "services/api-gateway/e2b/control/times.h"

json_t *e2b_describe_volume(const Paddock__V1__Volume *volume, bool with_token)
{
    return json_pack("{ss ss ss*}", "volumeID", volume->id, "name", volume->name, "token",
                     with_token ? volume->access_token : NULL);
}

void e2b_read_mounts(const E2b__CreateBody *create, pd_arena *arena,
                     Paddock__V1__CreateSandboxRequest *request)
{
    request->n_volume_mounts = create->n_volumemounts;
    request->volume_mounts = pd_arena_array(arena, create->n_volumemounts, sizeof(void *));
    for (size_t i = 0; i < create->n_volumemounts; i++) {
        Paddock__V1__VolumeMount *mount =
            pd_message_new(arena, &paddock__v1__volume_mount__descriptor);
        mount->volume = create->volumemounts[i]->name;
        mount->path = create->volumemounts[i]->path;
        request->volume_mounts[i] = mount;
    }
}

json_t *e2b_describe_mounts(const Paddock__V1__Sandbox *sandbox)
{
    json_t *mounts = json_array();
    for (size_t i = 0; i < sandbox->n_volume_mounts; i++) {
        const Paddock__V1__VolumeMount *mount = sandbox->volume_mounts[i];
        json_array_append_new(mounts,
                              json_pack("{ss ss}", "name", mount->volume, "path", mount->path));
    }
    return mounts;
}

static int read_optional(const pd_url_query *query, const char *name, pd_arena *arena,
                         Google__Protobuf__UInt32Value **value, pd_error *err)
{
    if (!pd_url_query_get(query, name))
        return 0;
    uint64_t number = 0;
    if (e2b_read_number(query, name, UINT32_MAX, &number, err) < 0)
        return -1;
    *value = pd_uint32_new(arena, (uint32_t)number);
    return 0;
}

int e2b_read_new_file(const pd_url_query *query, pd_arena *arena, struct e2b_new_file *file,
                      pd_error *err)
{
    *file = (struct e2b_new_file){
        pd_message_new(arena, &paddock__v1__volume_file_metadata__descriptor)};
    if (read_optional(query, "uid", arena, &file->metadata->uid, err) < 0 ||
        read_optional(query, "gid", arena, &file->metadata->gid, err) < 0 ||
        read_optional(query, "mode", arena, &file->metadata->mode, err) < 0)
        return -1;
    return e2b_read_flag(query, "force", &file->force, err);
}

Paddock__V1__VolumeFileMetadata *e2b_read_file_change(const json_t *body, pd_arena *arena,
                                                      pd_error *err)
{
    E2b__FileChangeBody *change;
    if (e2b_decode(&e2b__file_change_body__descriptor, body, arena, &change, err) < 0)
        return NULL;
    Paddock__V1__VolumeFileMetadata *metadata =
        pd_message_new(arena, &paddock__v1__volume_file_metadata__descriptor);
    metadata->uid = change->uid;
    metadata->gid = change->gid;
    metadata->mode = change->mode;
    return metadata;
}

static const char *type_name(Paddock__V1__VolumeFileType type)
{
    switch (type) {
    case PADDOCK__V1__VOLUME_FILE_TYPE__VOLUME_FILE_TYPE_REGULAR:
        return "file";
    case PADDOCK__V1__VOLUME_FILE_TYPE__VOLUME_FILE_TYPE_DIRECTORY:
        return "directory";
    case PADDOCK__V1__VOLUME_FILE_TYPE__VOLUME_FILE_TYPE_SYMBOLIC_LINK:
        return "symlink";
    default:
        return "unknown";
    }
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

json_t *e2b_describe_volume_file(const Paddock__V1__VolumeFile *file)
{
    json_t *path = pd_json_text(file->path.data, file->path.len);
    json_t *object = json_object();
    json_object_set_new(object, "name", json_string(last_name(json_string_value(path))));
    json_object_set_new(object, "path", path);
    json_object_set_new(object, "type", json_string(type_name(file->type)));
    json_object_set_new(object, "size", json_integer((json_int_t)file->size));
    json_object_set_new(object, "mode", json_integer(file->mode));
    json_object_set_new(object, "uid", json_integer(file->uid));
    json_object_set_new(object, "gid", json_integer(file->gid));
    json_object_set_new(object, "atime", e2b_describe_time(file->access_time));
    json_object_set_new(object, "mtime", e2b_describe_time(file->modify_time));
    json_object_set_new(object, "ctime", e2b_describe_time(file->change_time));
    if (file->link_target.len > 0)
        json_object_set_new(object, "target",
                            pd_json_text(file->link_target.data, file->link_target.len));
    return object;
}
