#include "services/template-builder/dockerfile/mount.h"

#include <string.h>
#include <strings.h>

enum { MAX_MOUNTS = 32 };
enum field { TYPE, TARGET, SOURCE, FROM, MODE, UID, GID, IGNORED, FIELD_COUNT };

static const struct {
    const char *name;
    enum field field;
} keys[] = {
    {"type", TYPE},         {"target", TARGET}, {"dst", TARGET},       {"destination", TARGET},
    {"source", SOURCE},     {"src", SOURCE},    {"from", FROM},        {"mode", MODE},
    {"uid", UID},           {"gid", GID},       {"id", IGNORED},       {"sharing", IGNORED},
    {"size", IGNORED},      {"ro", IGNORED},    {"readonly", IGNORED}, {"rw", IGNORED},
    {"readwrite", IGNORED},
};

/* The first key that is unknown, or NULL. */
static const char *read_fields(char *text, const char *fields[FIELD_COUNT])
{
    const char *unknown = NULL;
    for (char *value; (value = strtok_r(text, ",", &text));) {
        const char *name = strsep(&value, "=");
        size_t i = 0;
        while (i < PD_COUNT(keys) && strcasecmp(keys[i].name, name) != 0)
            i++;
        if (i < PD_COUNT(keys))
            fields[keys[i].field] = value && *value ? value : NULL;
        else if (!unknown)
            unknown = name;
    }
    return unknown;
}

static struct step describe_mount(const char *type, const char *fields[FIELD_COUNT],
                                  pd_arena *arena)
{
    struct step mount = {STEP_COPY, .from = fields[FROM]};
    if (fields[FROM] || strcasecmp(type, "bind") == 0) {
        words_add(&mount.words, fields[SOURCE] ? fields[SOURCE] : ".", arena);
    } else {
        mount.user = pd_arena_format(arena, "%s:%s", fields[UID] ? fields[UID] : "0",
                                     fields[GID] ? fields[GID] : "0");
        mount.mode = fields[MODE] ? fields[MODE] : strcasecmp(type, "tmpfs") == 0 ? "1777" : "755";
    }
    words_add(&mount.words, fields[TARGET], arena);
    return mount;
}

int mount_read(const char *text, struct step *step, pd_arena *arena, pd_error *err)
{
    size_t length = strlen(text);
    bool is_quoted = length > 1 && strchr("'\"", *text) && text[length - 1] == *text;
    const char *fields[FIELD_COUNT] = {NULL};
    const char *unknown = read_fields(
        pd_arena_copy(arena, text + is_quoted, is_quoted ? length - 2 : length), fields);
    const char *type = fields[TYPE] ? fields[TYPE] : "bind";
    if (strcasecmp(type, "bind") != 0 && strcasecmp(type, "cache") != 0 &&
        strcasecmp(type, "tmpfs") != 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "RUN --mount=type=%.100s is not supported; for a credential, give the build "
                       "one of Paddock's secrets",
                       type);
    if (unknown)
        return pd_fail(err, PD_INVALID_ARGUMENT, "RUN --mount has no option '%.100s'", unknown);
    if (!fields[TARGET])
        return pd_fail(err, PD_INVALID_ARGUMENT, "RUN --mount needs a target");
    if (step->mount_count == MAX_MOUNTS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "RUN has more than %d mounts", MAX_MOUNTS);
    step->mounts = array_extend(step->mounts, step->mount_count, sizeof *step->mounts, arena);
    step->mounts[step->mount_count] = describe_mount(type, fields, arena);
    step->mounts[step->mount_count++].line = step->line;
    return 0;
}
