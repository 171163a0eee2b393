#include "services/api-gateway/e2b/envd/entry.h"

#include <string.h>

#include "common/base/text.h"
#include "common/json/json.h"
#include "common/message/message.h"

char *e2b_text(ProtobufCBinaryData bytes, pd_arena *arena)
{
    pd_auto(json_t) json_t *text = pd_json_text(bytes.data, bytes.len);
    return pd_arena_strdup(arena, json_string_value(text));
}

static Envd__FileType file_type(Paddock__V1__FileType type)
{
    switch (type) {
    case PADDOCK__V1__FILE_TYPE__FILE_TYPE_REGULAR:
        return ENVD__FILE_TYPE__FILE_TYPE_FILE;
    case PADDOCK__V1__FILE_TYPE__FILE_TYPE_DIRECTORY:
        return ENVD__FILE_TYPE__FILE_TYPE_DIRECTORY;
    case PADDOCK__V1__FILE_TYPE__FILE_TYPE_BROKEN_LINK:
        return ENVD__FILE_TYPE__FILE_TYPE_SYMLINK;
    default:
        return ENVD__FILE_TYPE__FILE_TYPE_UNSPECIFIED;
    }
}

static char *permissions(const Envd__Entry *entry, pd_arena *arena)
{
    if (entry->is_symlink)
        return "Lrwxrwxrwx";
    char *text = pd_arena_strdup(arena, "drwxrwxrwx");
    if (entry->type != ENVD__FILE_TYPE__FILE_TYPE_DIRECTORY)
        text[0] = '-';
    for (unsigned bit = 0; bit < 9; bit++)
        if (!(entry->mode >> bit & 1))
            text[9 - bit] = '-';
    return text;
}

Envd__Entry *e2b_entry(const Paddock__V1__FileInfo *file, pd_arena *arena)
{
    if (!file)
        return NULL;
    Envd__Entry *entry = pd_message_new(arena, &envd__entry__descriptor);
    entry->path = e2b_text(file->path, arena);
    char *slash = strrchr(entry->path, '/');
    entry->name = slash && slash[1] ? slash + 1 : entry->path;
    entry->type = file_type(file->type);
    entry->size = (int64_t)file->size;
    entry->mode = file->mode & 0777;
    entry->owner = file->owner;
    entry->group = file->group;
    entry->modified_time = file->modify_time;
    entry->is_symlink = file->link_target.len > 0;
    entry->symlink_target = e2b_text(file->link_target, arena);
    entry->permissions = permissions(entry, arena);
    for (size_t i = 0; i < file->n_attributes; i++) {
        const char *key = pd_text_after(file->attributes[i]->key, E2B_METADATA_PREFIX);
        if (key)
            pd_message_put(&entry->base, "metadata", key, file->attributes[i]->value, arena);
    }
    return entry;
}
