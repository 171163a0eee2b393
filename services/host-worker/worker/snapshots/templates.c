#include "services/host-worker/worker/snapshots/templates.h"

#include <errno.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"

#define MAX_NAME_LENGTH 63

static int check_record(const Paddock__Internal__V1__TemplateRecord *record, pd_error *err)
{
    if (!*record->digest || !*record->user)
        return pd_fail(err, PD_FAILED_PRECONDITION, "template.json needs a digest and a user");
    const Paddock__V1__Shape *shape = record->shape;
    if (shape ? !shape->vcpus || !shape->memory_mib || !shape->disk_mib
              : template_has_commands(record))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "template.json needs a shape with vcpus, memoryMib and diskMib");
    return 0;
}

static int read_template(int folder, disk_template *opened, pd_error *err)
{
    Paddock__Internal__V1__TemplateRecord *record;
    if (record_read(folder, "template.json", &paddock__internal__v1__template_record__descriptor,
                    &opened->arena, &record, err) < 0)
        return -1;
    if (check_record(record, err) < 0)
        return -1;

    pd_autoclose int disk = openat(folder, "disk.raw", O_RDONLY | O_CLOEXEC);
    struct stat info;
    if (disk < 0 || fstat(disk, &info) < 0)
        return pd_fail_errno(err, errno, "cannot open disk.raw");
    opened->record = record;
    opened->disk_fd = pd_take_fd(&disk);
    opened->min_disk_mib = (uint32_t)(((size_t)info.st_size + PD_MIB - 1) / PD_MIB);
    return 0;
}

int template_open(const char *dir, const char *name, disk_template *opened, pd_error *err)
{
    *opened = (disk_template){0};
    if (!pd_text_is_name(name, MAX_NAME_LENGTH))
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_TEMPLATE_NOT_FOUND,
                              "'%s' is not a template's name", name);
    /* Both files come from one folder, even if another is renamed into its place meanwhile. */
    pd_autofree char *path = pd_format("%s/%s", dir, name);
    pd_autoclose int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 && errno == ENOENT)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_TEMPLATE_NOT_FOUND,
                              "this host has no template '%s'", name);
    if (folder < 0)
        return pd_fail_errno(err, errno, "cannot open the template '%s'", name);

    pd_error cause;
    opened->dir = dir;
    opened->name = pd_arena_strdup(&opened->arena, name);
    if (read_template(folder, opened, &cause) < 0) {
        template_done(opened);
        return pd_fail(err, PD_FAILED_PRECONDITION, "the template '%s' is unusable: %s", name,
                       cause.message);
    }
    return 0;
}

void template_done(disk_template *opened)
{
    if (pd_take(opened->record))
        pd_close(&opened->disk_fd);
    pd_arena_done(&opened->arena);
}

bool template_is_current(const disk_template *opened)
{
    autotemplate disk_template now;
    return template_open(opened->dir, opened->name, &now, NULL) == 0 &&
           pd_text_equal(now.record->digest, opened->record->digest);
}

void templates_describe(const char *dir, Paddock__Internal__V1__Heartbeat *heartbeat,
                        pd_arena *arena)
{
    size_t count = 0;
    char **names = pd_directory_list(AT_FDCWD, dir, arena, &count, NULL);
    heartbeat->templates = pd_arena_array(arena, count, sizeof *heartbeat->templates);
    for (size_t i = 0; i < count; i++) {
        autotemplate disk_template opened;
        pd_error err;
        if (template_open(dir, names[i], &opened, &err) < 0) {
            pd_log_debug("%s", err.message);
            continue;
        }
        Paddock__Internal__V1__Heartbeat__Template *entry =
            pd_message_new(arena, &paddock__internal__v1__heartbeat__template__descriptor);
        entry->name = names[i];
        entry->min_disk_mib = opened.min_disk_mib;
        entry->record = pd_message_copy(arena, &opened.record->base);
        heartbeat->templates[heartbeat->n_templates++] = entry;
    }
}
