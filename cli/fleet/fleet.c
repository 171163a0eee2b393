#include "cli/fleet/fleet.h"

#include <errno.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/frame/interrupt.h"
#include "cli/frame/output.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/vmm/vmm.h"

#define DEFAULT_DIR "/var/lib/paddock"
#define SETTINGS_FILE "fleet.json"

enum { DEFAULT_PORT = 8717, DEFAULT_POOL_SIZE = 2, MAX_SETTINGS_SIZE = 65536, LOCK_POLL_MS = 100 };

static const struct folder {
    const char *name;
    mode_t mode;
    bool outlasts_fleet;
} folders[] = {
    {"secrets", 0700},    {"services", 0755}, {"postgres", 0755},    {"nats", 0755},
    {"store", 0700},      {"scratch", 0700},  {"hosts", 0755},       {"run", 0755},
    {"logs", 0700, true}, {"public", 0755},   {"audit-spool", 0700},
};

const char *absolute_path(pd_arena *arena, const char *path)
{
    pd_autofree char *resolved = realpath(path, NULL);
    if (resolved)
        return pd_arena_strdup(arena, resolved);
    const char *parent = dirname(pd_arena_strdup(arena, path));
    if (pd_text_equal(parent, path))
        return path;
    parent = absolute_path(arena, parent);
    return pd_arena_format(arena, "%s/%s", pd_text_equal(parent, "/") ? "" : parent,
                           basename(pd_arena_strdup(arena, path)));
}

char *fleet_path(const fleet *f, const char *format, ...)
{
    pd_autofree char *relative = NULL;
    va_list args;
    va_start(args, format);
    pd_assert(vasprintf(&relative, format, args) >= 0);
    va_end(args);
    return pd_arena_format(f->arena, "%s/%s", f->dir, relative);
}

const char *fleet_templates_dir(const fleet *f)
{
    return pd_arena_format(f->arena, "%s/templates", f->settings.images_dir);
}

const char *fleet_url(const fleet *f)
{
    return pd_arena_format(f->arena, "http://" FLEET_ADDRESS ":%d",
                           f->settings.ports[PORT_GATEWAY]);
}

const char *fleet_address(const fleet *f)
{
    return f->settings.address ? f->settings.address : FLEET_ADDRESS;
}

static const char *optional_text(const fleet *f, const json_t *saved, const char *key)
{
    const char *text = json_string_value(json_object_get(saved, key));
    return text ? pd_arena_strdup(f->arena, text) : NULL;
}

bool fleet_uses_port(const fleet_settings *settings, int index)
{
    if (index >= PORT_TOOLS)
        return index - PORT_TOOLS < settings->replicas;
    return index < REPLICA_PORTS(1) ? index < FLEET_PORT_COUNT(settings->hosts)
                                    : index < REPLICA_PORTS(settings->replicas);
}

static int decode_settings(fleet *f, json_t *saved, pd_error *err)
{
    fleet_settings *s = &f->settings;
    const char *runtime = NULL;
    const char *images_dir = NULL;
    json_t *ports = NULL;
    int allow_emulation = 0;
    json_error_t problem;
    if (json_unpack_ex(saved, &problem, 0, "{s:i, s:i, s:s, s:b, s:s, s:o}", "hosts", &s->hosts,
                       "poolSize", &s->pool_size, "runtime", &runtime, "allowEmulation",
                       &allow_emulation, "imagesDir", &images_dir, "ports", &ports) < 0)
        return pd_fail(err, PD_DATA_LOSS, "%s", problem.text);
    for (s->runtime = 0; !pd_text_equal(pd_vmm_wish_names[s->runtime], runtime); s->runtime++)
        if (!pd_vmm_wish_names[s->runtime])
            return pd_fail(err, PD_DATA_LOSS, "'%s' is no runtime", runtime);
    if (s->hosts < 0 || s->hosts > FLEET_MAX_HOSTS)
        return pd_fail(err, PD_DATA_LOSS, "a fleet has 0 to %d hosts", FLEET_MAX_HOSTS);
    json_int_t replicas = json_integer_value(json_object_get(saved, "replicas"));
    s->replicas = (int)PD_MIN(PD_MAX(replicas, 1), FLEET_MAX_REPLICAS);
    s->allow_emulation = allow_emulation;
    s->images_dir = pd_arena_strdup(f->arena, images_dir);
    s->firecracker = optional_text(f, saved, "firecracker");
    s->address = optional_text(f, saved, "address");
    s->joined_as = optional_text(f, saved, "joinedAs");
    for (size_t i = 0; i < PD_COUNT(s->ports); i++)
        s->ports[i] = (uint16_t)json_integer_value(json_array_get(ports, i));
    return 0;
}

/* Those that were installed with the programs, unless the fleet's folder has its own. */
static const char *default_images_dir(const fleet *f)
{
    const char *own = fleet_path(f, "images");
    pd_autofree char *installed = pd_sibling_program("../share/paddock/images");
    bool takes_installed = access(own, F_OK) < 0 && access(installed, F_OK) == 0;
    return takes_installed ? absolute_path(f->arena, installed) : own;
}

static int load(fleet *f, pd_error *err)
{
    f->settings = (fleet_settings){
        .hosts = 1,
        .replicas = 1,
        .pool_size = DEFAULT_POOL_SIZE,
        .runtime = PD_VMM_WISH_AUTO,
        .allow_emulation = true,
        .images_dir = default_images_dir(f),
        .ports = {[PORT_GATEWAY] = DEFAULT_PORT},
    };
    const char *path = fleet_path(f, SETTINGS_FILE);
    f->exists = access(path, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR);
    if (!f->exists)
        return 0;

    pd_autobuffer pd_buffer text = {0};
    pd_auto(json_t) json_t *saved = NULL;
    if (pd_file_read(AT_FDCWD, path, MAX_SETTINGS_SIZE, &text, err) < 0)
        return -1;
    if (pd_json_parse(text.data, text.length, &saved, err) < 0)
        return pd_wrap(err, "%s is damaged", path);
    json_int_t format = json_integer_value(json_object_get(saved, "format"));
    if (format != FLEET_FORMAT)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s has format %lld, and this Paddock reads format %d; use the release "
                       "that wrote it, or another --state-dir",
                       path, format, FLEET_FORMAT);
    return decode_settings(f, saved, err) < 0 ? pd_wrap(err, "%s is damaged", path) : 0;
}

int fleet_open(fleet *f, const char *dir, pd_arena *arena, pd_error *err)
{
    dir = dir ? dir : getenv("PADDOCK_STATE_DIR");
    *f = (fleet){.arena = arena,
                 .dir = absolute_path(arena, pd_text_empty(dir) ? DEFAULT_DIR : dir)};
    return load(f, err);
}

int fleet_require_existing(const fleet *f, pd_error *err)
{
    if (f->exists)
        return 0;
    return pd_fail(err, PD_NOT_FOUND,
                   "there is no fleet in %s; start one with 'sudo paddock up', or name its folder "
                   "with --state-dir",
                   f->dir);
}

int fleet_require_api(const fleet *f, pd_error *err)
{
    if (!f->settings.joined_as)
        return fleet_require_existing(f, err);
    return pd_fail(err, PD_FAILED_PRECONDITION,
                   "%s holds only the host %s; set PADDOCK_URL and PADDOCK_API_KEY to its fleet's",
                   f->dir, f->settings.joined_as);
}

int fleet_save(fleet *f, pd_error *err)
{
    const fleet_settings *s = &f->settings;
    json_t *ports = json_array();
    for (size_t i = 0; i < PD_COUNT(s->ports); i++)
        json_array_append_new(ports, json_integer(s->ports[i]));
    pd_auto(json_t) json_t *saved = json_pack(
        "{s:i, s:i, s:i, s:s, s:b, s:s, s:s*, s:s*, s:s*, s:o}", "format", FLEET_FORMAT, "hosts",
        s->hosts, "poolSize", s->pool_size, "runtime", pd_vmm_wish_names[s->runtime],
        "allowEmulation", s->allow_emulation, "imagesDir", s->images_dir, "firecracker",
        s->firecracker, "address", s->address, "joinedAs", s->joined_as, "ports", ports);
    pd_assert(saved);
    json_object_set_new(saved, "replicas", json_integer(s->replicas));
    pd_autobuffer pd_buffer text = {0};
    pd_json_print(saved, PD_JSON_PRETTY, &text);
    pd_buffer_append_text(&text, "\n");
    if (pd_file_replace(AT_FDCWD, fleet_path(f, SETTINGS_FILE), text.data, text.length, 0644, true,
                        err) < 0)
        return -1;
    f->exists = true;
    return 0;
}

static int check_unclaimed(const fleet *f, pd_error *err)
{
    for (size_t i = 0; i < PD_COUNT(folders); i++) {
        const char *path = fleet_path(f, "%s", folders[i].name);
        struct stat status;
        if (lstat(path, &status) < 0)
            continue;
        bool left_by_us = folders[i].outlasts_fleet && status.st_uid == 0 &&
                          status.st_mode == (S_IFDIR | folders[i].mode);
        if (!left_by_us)
            return pd_fail(err, PD_FAILED_PRECONDITION,
                           "%s exists but belongs to no fleet; give --state-dir a new or empty "
                           "folder",
                           path);
    }
    return 0;
}

int fleet_make_folders(const fleet *f, pd_error *err)
{
    struct stat status;
    if (stat(f->dir, &status) < 0)
        return pd_fail_errno(err, errno, "cannot use %s", f->dir);
    if (status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s will hold keys and root's settings, so only root may be able to write "
                       "to it; give --state-dir a folder that does not exist yet",
                       f->dir);
    if (!f->exists && check_unclaimed(f, err) < 0)
        return -1;
    if (chmod(f->dir, (status.st_mode & ALLPERMS) | S_IXGRP | S_IXOTH) < 0)
        return pd_fail_errno(err, errno, "cannot let the services into %s", f->dir);
    for (size_t i = 0; i < PD_COUNT(folders); i++)
        if (pd_directory_make(fleet_path(f, "%s", folders[i].name), folders[i].mode, err) < 0)
            return -1;
    return 0;
}

int fleet_remove(const fleet *f, pd_error *err)
{
    for (size_t i = 0; i < PD_COUNT(folders); i++)
        if (!folders[i].outlasts_fleet &&
            pd_tree_remove(AT_FDCWD, fleet_path(f, "%s", folders[i].name), err) < 0)
            return -1;
    rmdir(fleet_path(f, EXTRA_CAS_DIR)); /* what is in it is the operator's */
    return pd_tree_remove(AT_FDCWD, fleet_path(f, SETTINGS_FILE), err);
}

int fleet_lock(fleet *f, pd_error *err)
{
    pd_autoclose int dir = open(f->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0)
        return pd_fail_errno(err, errno, "cannot open %s", f->dir);
    for (bool first = true; flock(dir, LOCK_EX | LOCK_NB) < 0; first = false) {
        if (errno != EWOULDBLOCK)
            return pd_fail_errno(err, errno, "cannot lock %s", f->dir);
        if (cli_check_interrupt(err) < 0)
            return -1;
        if (first)
            cli_progress("Waiting for another 'paddock up' or 'paddock down' in %s", f->dir);
        pd_sleep_ms(LOCK_POLL_MS);
    }
    return load(f, err) < 0 ? -1 : pd_take_fd(&dir);
}
