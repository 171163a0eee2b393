#include "services/guest-agent/egress/containers.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "services/guest-agent/egress/layout.h"
#include "services/guest-agent/egress/trust.h"
#include "services/guest-agent/egress/variables.h"

#define MAX_CONFIG_SIZE (16 * PD_MIB)
#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
/* A limit of "none" is 2^64 - 1, which is too large for jansson. Such numbers pass through it as
 * strings that start with a NUL, as no string in a configuration can. */
#define NUMBER_MARK "\"\\u0000"
enum { MAX_SAFE_DIGITS = 18 };

static size_t string_length(const char *quote)
{
    size_t length = 1;
    while (quote[length] && quote[length] != '"')
        length += quote[length] == '\\' && quote[length + 1] ? 2 : 1;
    return length + (quote[length] == '"');
}

static void wrap_large_numbers(const char *json, pd_buffer *out)
{
    for (size_t length; *json; json += length) {
        size_t number = strspn(json, "-+.0123456789");
        length = *json == '"' ? string_length(json) : PD_MAX(number, 1);
        pd_buffer_printf(out, number > MAX_SAFE_DIGITS ? NUMBER_MARK "%.*s\"" : "%.*s", (int)length,
                         json);
    }
}

static void unwrap_large_numbers(const char *json, pd_buffer *out)
{
    for (size_t length; *json; json += length) {
        length = *json == '"' ? string_length(json) : 1;
        size_t mark = pd_text_after(json, NUMBER_MARK) ? strlen(NUMBER_MARK) : 0;
        pd_buffer_append(out, json + mark, mark ? length - mark - 1 : length);
    }
}

static json_t *array_in(json_t *object, const char *key)
{
    if (!json_is_array(json_object_get(object, key)))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

/* With the container's folder in place of the guest's. */
static json_t *relocated(const char *before, const char *text)
{
    const char *folder = strstr(text, OWN_DIR);
    return json_sprintf("%s%.*s" CONTAINER_TRUST_DIR "%s", before, (int)(folder - text), text,
                        folder + strlen(OWN_DIR));
}

static bool has_setting(const json_t *variables, const char *start)
{
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const char *setting = json_string_value(json_array_get(variables, i));
        if (setting && pd_text_after(setting, start))
            return true;
    }
    return false;
}

static void add_variables(json_t *process)
{
    json_t *variables = array_in(process, "env");
    for (const struct trust_variable *each = trust_variables; each->name; each++) {
        pd_autofree char *start = pd_format("%s=", each->name);
        if (!has_setting(variables, start))
            json_array_append_new(variables, relocated(start, each->value));
    }
}

static void add_mounts(json_t *config)
{
    static const char *const files[] = {OWN_AUTHORITY, OWN_BUNDLE, OWN_TRUSTSTORE};
    for (size_t i = 0; i < PD_COUNT(files); i++)
        json_array_append_new(array_in(config, "mounts"),
                              json_pack("{s:o, s:s, s:s, s:[s, s]}", "destination",
                                        relocated("", files[i]), "type", "bind", "source", files[i],
                                        "options", "bind", "ro"));
}

int container_add_trust(const char *json, bool only_process, pd_buffer *out, pd_error *err)
{
    pd_autobuffer pd_buffer wrapped = {0};
    wrap_large_numbers(json, &wrapped);
    json_error_t cause = {0};
    json_auto_t *config = json_loads(pd_buffer_text(&wrapped), JSON_ALLOW_NUL, &cause);
    if (!json_is_object(config))
        return pd_fail(err, PD_INVALID_ARGUMENT, "it is not a JSON object: %s", cause.text);
    add_variables(only_process ? config : json_object_get(config, "process"));
    if (!only_process)
        add_mounts(config);
    pd_autofree char *text = json_dumps(config, JSON_COMPACT);
    unwrap_large_numbers(text, out);
    return 0;
}

static int amend_file(const char *path, bool only_process, pd_error *err)
{
    pd_autobuffer pd_buffer before = {0};
    pd_autobuffer pd_buffer after = {0};
    if (pd_file_read(AT_FDCWD, path, MAX_CONFIG_SIZE, &before, err) < 0 ||
        container_add_trust(pd_buffer_text(&before), only_process, &after, err) < 0 ||
        pd_file_replace(AT_FDCWD, path, after.data, after.length, 0600, false, err) < 0)
        return pd_wrap(err, "cannot add the interception CA to %s", path);
    return 0;
}

/* As container engines pass them: "create --bundle DIR" and "exec --process FILE". */
static int amend_files(char **argv, pd_error *err)
{
    for (; argv[0] && argv[1]; argv++) {
        pd_autofree char *config = pd_format("%s/config.json", argv[1]);
        if (strcmp(argv[0], "--bundle") == 0)
            return amend_file(config, false, err);
        if (strcmp(argv[0], "--process") == 0)
            return amend_file(argv[1], true, err);
    }
    return 0;
}

/* The first on the path that is not this program. */
static int run_real_runc(char **argv, pd_error *err)
{
    struct stat self, found;
    if (stat("/proc/self/exe", &self) < 0)
        return pd_fail_errno(err, errno, "cannot find this program");
    const char *path = getenv("PATH");
    pd_autofree char *folders = pd_format("%s:" USUAL_PATH, path ? path : "");
    char *rest = folders;
    for (const char *folder; (folder = strtok_r(rest, ":", &rest));) {
        pd_autofree char *program = pd_format("%s/runc", folder);
        if (stat(program, &found) < 0 ||
            (found.st_dev == self.st_dev && found.st_ino == self.st_ino))
            continue;
        execv(program, argv);
        return pd_fail_errno(err, errno, "cannot run %s", program);
    }
    return pd_fail(err, PD_NOT_FOUND, "runc is not installed");
}

int runc_front_main(char **argv)
{
    pd_error err;
    if (!trust_is_installed() || amend_files(argv, &err) == 0)
        run_real_runc(argv, &err);
    (void)fprintf(stderr, RUNC_FRONT ": %s\n", err.message);
    return 1;
}
