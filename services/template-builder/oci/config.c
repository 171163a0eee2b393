#include "services/template-builder/oci/config.h"

#include <string.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "services/template-builder/disk/tar.h"
#include "services/template-builder/oci/origin.h"

#define DEFAULT_PATH "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum { MAX_ITEMS = 1000, MAX_LIST_BYTES = 128 * PD_KIB, MAX_USER = 255 };

int json_read(const pd_buffer *text, const char *what, json_t **value, pd_error *err)
{
    pd_error cause;
    if (pd_json_parse(text->length ? (const void *)text->data : "", text->length, value, &cause) <
        0)
        return image_invalid(err, "%s: %s", what, cause.message);
    return 0;
}

const char *json_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static const char *oci_name(const char *architecture)
{
    if (strcasecmp(architecture, "x86_64") == 0 || strcasecmp(architecture, "x86-64") == 0)
        return "amd64";
    return strcasecmp(architecture, "aarch64") == 0 ? "arm64" : architecture;
}

bool platform_fits(const json_t *platform, const char *architecture)
{
    const char *system = json_text(platform, "os"), *machine = json_text(platform, "architecture");
    return (!*system || strcasecmp(system, "linux") == 0) &&
           (!*machine || strcasecmp(oci_name(machine), oci_name(architecture)) == 0);
}

int platform_refuse(const char *offered, const char *architecture, pd_error *err)
{
    return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_IMAGE_WRONG_ARCHITECTURE,
                          "it is built for %s, and sandboxes here have the architecture linux/%s",
                          offered, oci_name(architecture));
}

/* There is room for one more after them. */
static int read_list(const json_t *settings, const char *key, pd_arena *arena, char ***items,
                     pd_error *err)
{
    const json_t *list = json_object_get(settings, key);
    if (list && !json_is_null(list) && !json_is_array(list))
        return image_invalid(err, "its %s is not a list", key);
    size_t count = json_array_size(list), bytes = 0;
    *items = pd_arena_array(arena, count + 2, sizeof(char *));
    for (size_t i = 0; i < count; i++) {
        const char *item = json_string_value(json_array_get(list, i));
        if (!item)
            return image_invalid(err, "item %zu of its %s is not text", i + 1, key);
        if (i == MAX_ITEMS || (bytes += strlen(item)) > MAX_LIST_BYTES)
            return image_too_large(err, "its %s has more than %d items or %zu KiB", key, MAX_ITEMS,
                                   MAX_LIST_BYTES / PD_KIB);
        (*items)[i] = pd_arena_strdup(arena, item);
    }
    return 0;
}

/* The last value of a name counts, and a name without one is dropped. */
static void tidy_env(char **env)
{
    pd_map places = {0};
    size_t kept = 0;
    for (char **item = env; *item; item++) {
        size_t length = strcspn(*item, "=");
        if (length == 0 || !(*item)[length])
            continue;
        pd_autofree char *name = pd_strndup(*item, length);
        char **place = pd_map_get(&places, name);
        if (!place)
            pd_map_put(&places, name, place = &env[kept++]);
        *place = *item;
    }
    if (!pd_map_get(&places, "PATH"))
        env[kept++] = DEFAULT_PATH;
    env[kept] = NULL;
    pd_map_done(&places, NULL);
}

static int read_settings(const json_t *settings, pd_arena *arena, image_config *config,
                         pd_error *err)
{
    const char *user = json_text(settings, "User");
    if (strlen(user) > MAX_USER)
        return image_invalid(err, "its USER is longer than %d bytes", MAX_USER);
    config->user = pd_arena_format(arena, "%s%s", !*user || *user == ':' ? "root" : "", user);
    char workdir[DISK_MAX_PATH + 1];
    if (tar_clean_path(json_text(settings, "WorkingDir"), workdir, err) < 0)
        return pd_wrap(err, "its WORKDIR");
    config->workdir = pd_arena_format(arena, "/%s", workdir);
    if (read_list(settings, "Env", arena, &config->env, err) < 0 ||
        read_list(settings, "Entrypoint", arena, &config->entrypoint, err) < 0 ||
        read_list(settings, "Cmd", arena, &config->command, err) < 0)
        return -1;
    tidy_env(config->env);
    return 0;
}

static int read_diff_ids(const json_t *list, pd_arena *arena, image_config *config, pd_error *err)
{
    config->layer_count = json_array_size(list);
    if (config->layer_count > IMAGE_MAX_LAYERS)
        return image_too_large(err, "it has more than %d layers", IMAGE_MAX_LAYERS);
    config->diff_ids = pd_arena_array(arena, config->layer_count, sizeof(digest));
    for (size_t i = 0; i < config->layer_count; i++)
        if (!digest_parse(json_string_value(json_array_get(list, i)), &config->diff_ids[i]))
            return image_invalid(err, "its config has no SHA-256 digest for layer %zu", i + 1);
    return 0;
}

int config_read(const pd_buffer *text, const char *architecture, pd_arena *arena,
                image_config *config, pd_error *err)
{
    pd_auto(json_t) json_t *json = NULL;
    if (json_read(text, "its config", &json, err) < 0)
        return -1;
    if (!platform_fits(json, architecture))
        return platform_refuse(pd_arena_format(arena, "%.20s/%.20s", json_text(json, "os"),
                                               json_text(json, "architecture")),
                               architecture, err);
    const json_t *rootfs = json_object_get(json, "rootfs");
    if (!json_is_object(rootfs))
        return image_invalid(err, "its config has no rootfs");
    *config = (image_config){digest_of(text->data, text->length)};
    if (read_diff_ids(json_object_get(rootfs, "diff_ids"), arena, config, err) < 0)
        return -1;
    return read_settings(json_object_get(json, "config"), arena, config, err);
}
