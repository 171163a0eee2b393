#include "cli/client/mounts.h"

#include <string.h>

#include "common/message/message.h"

static Paddock__V1__VolumeMount *parse_mount(const char *text, pd_arena *arena, pd_error *err)
{
    Paddock__V1__VolumeMount *mount = pd_message_new(arena, &paddock__v1__volume_mount__descriptor);
    char *mode = pd_arena_strdup(arena, text);
    mount->volume = strsep(&mode, ":");
    mount->path = strsep(&mode, ":");
    mount->read_only = mode && strcasecmp(mode, "ro") == 0;
    if (!*mount->volume || !mount->path || *mount->path != '/' ||
        (mode && !mount->read_only && strcasecmp(mode, "rw") != 0)) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "",
                     "--volume '%s' is not of the form NAME:PATH[:ro], as in data:/data", text);
        return NULL;
    }
    if (strchr("/.~", *mount->volume)) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "",
                     "--volume takes a volume's name, and not a folder of this machine such as "
                     "'%s'; see 'paddock volume --help'",
                     mount->volume);
        return NULL;
    }
    for (size_t end = strlen(mount->path); end > 1 && mount->path[end - 1] == '/'; end--)
        mount->path[end - 1] = '\0';
    return mount;
}

int describe_mounts(cli_list given, Paddock__V1__CreateSandboxRequest *request, pd_arena *arena,
                    pd_error *err)
{
    request->volume_mounts = pd_arena_array(arena, given.count, sizeof *request->volume_mounts);
    for (size_t i = 0; i < given.count; i++)
        if (!(request->volume_mounts[i] = parse_mount(given.items[i], arena, err)))
            return -1;
    request->n_volume_mounts = given.count;
    return 0;
}

void show_mounts(cli_table *table, const Paddock__V1__Sandbox *sandbox, pd_arena *arena)
{
    for (size_t i = 0; i < sandbox->n_volume_mounts; i++) {
        const Paddock__V1__VolumeMount *mount = sandbox->volume_mounts[i];
        CLI_ROW(table, "volume",
                pd_arena_format(arena, "%s at %s%s", mount->volume, mount->path,
                                mount->read_only ? ", read-only" : ""));
    }
}
