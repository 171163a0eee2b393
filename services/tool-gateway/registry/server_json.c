#include "services/tool-gateway/registry/server_json.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/json/json.h"
#include "common/message/message.h"
#include "common/policy/secret_name.h"
#include "common/policy/tools.h"

#define MAX_FILE (256 * PD_KIB)
#define MAX_VALUE (16 * PD_KIB)
#define MAX_INPUTS 128
#define VENV "/var/tmp/mcp-server"
#define PACKAGE_CHARACTERS PD_TOOL_NAME_CHARACTERS "@/+!"

#define invalid(err, ...) pd_fail(err, PD_INVALID_ARGUMENT, __VA_ARGS__)

struct conversion {
    pd_string_map inputs;
    bool used[MAX_INPUTS];
    pd_arena *arena;
};

/* Earlier versions of the format spell their keys in snake case. */
static json_t *member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    pd_autobuffer pd_buffer earlier = {0};
    for (; !value && *key; key++)
        pd_buffer_printf(&earlier, "%s%c", isupper((unsigned char)*key) ? "_" : "",
                         tolower((unsigned char)*key));
    return value ? value : json_object_get(object, pd_buffer_text(&earlier));
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(member(object, key));
}

/* Of an input, a remote or a package. One that was taken as absent could cost a secret its
 * protection, or a server its setting. */
static int check_types(const json_t *object, pd_error *err)
{
    static const struct {
        json_type type; /* JSON_TRUE for a boolean */
        const char *wording;
        const char *keys[8];
    } kinds[] = {
        {JSON_TRUE, "true or false", {"isSecret", "isRequired"}},
        {JSON_STRING, "a string", {"value", "default", "format", "version", "registryBaseUrl"}},
        {JSON_ARRAY,
         "a list",
         {"choices", "headers", "environmentVariables", "packageArguments", "runtimeArguments"}},
        {JSON_OBJECT, "an object", {"variables", "transport"}},
    };
    for (size_t i = 0; i < PD_COUNT(kinds); i++) {
        for (const char *const *key = kinds[i].keys; *key; key++) {
            const json_t *value = member(object, *key);
            if (value && !json_is_null(value) &&
                (json_is_boolean(value) ? JSON_TRUE : json_typeof(value)) != kinds[i].type)
                return invalid(err, "`%s` must be %s", *key, kinds[i].wording);
        }
    }
    return 0;
}

static const char *given_value(struct conversion *self, const char *name)
{
    for (size_t i = 0; i < self->inputs.count; i++) {
        const char *key = self->inputs.pairs[i]->key;
        if (strcasecmp(key + strspn(key, "-"), name + strspn(name, "-")) == 0) {
            self->used[i] = true;
            return self->inputs.pairs[i]->value;
        }
    }
    return NULL;
}

static bool is_a_choice(const json_t *choices, const char *value)
{
    for (size_t i = 0; i < json_array_size(choices); i++)
        if (pd_text_equal(json_string_value(json_array_get(choices, i)), value))
            return true;
    return json_array_size(choices) == 0;
}

static int fail_secret(const char *name, pd_error *err)
{
    return invalid(err,
                   "'%.80s' is secret: store it with 'paddock secret create', and give it as "
                   "${secrets.NAME}",
                   name);
}

/* Sets `value` to NULL for one that is optional and was not given. */
static int plain_input(struct conversion *self, const json_t *input, const char *name,
                       const char **value, pd_error *err)
{
    if (check_types(input, err) < 0)
        return pd_wrap(err, "'%.80s'", name);
    if ((*value = text_of(input, "value")))
        return 0;
    const char *given = given_value(self, name), *purpose = text_of(input, "description");
    bool is_secret = json_is_true(member(input, "isSecret"));
    if (given && is_secret && !strstr(given, PD_SECRET_REFERENCE_OPEN))
        return fail_secret(name, err);
    if (given && !is_a_choice(member(input, "choices"), given))
        return invalid(err, "the input '%.80s' is not one of the file's choices for it", name);
    *value = given ? given : text_of(input, "default");
    if (!*value && json_is_true(member(input, "isRequired")))
        return invalid(err, "the input '%.80s' is required%s%s%.200s", name,
                       is_secret ? ", as ${secrets.NAME}" : "", purpose ? ": " : "",
                       purpose ? purpose : "");
    return 0;
}

/* A text with a variable that has no value has none itself. Other braces stay. */
static int fill_variables(struct conversion *self, const json_t *variables, const char **value,
                          pd_error *err)
{
    pd_autobuffer pd_buffer filled = {0};
    for (const char *at = *value; *at; at++) {
        size_t length = *at == '{' ? strcspn(at + 1, "{}") : 0;
        pd_autofree char *name = pd_strndup(at + 1, length);
        const json_t *variable =
            length && at[length + 1] == '}' ? json_object_get(variables, name) : NULL;
        if (!variable) {
            pd_buffer_append(&filled, at, 1);
            continue;
        }
        if (plain_input(self, variable, name, value, err) < 0)
            return -1;
        if (!*value)
            return 0;
        pd_buffer_append_text(&filled, *value);
        if (filled.length > MAX_VALUE)
            return invalid(err, "a value comes to more than %zu KiB", MAX_VALUE / PD_KIB);
        at += length + 1;
    }
    *value = pd_arena_strdup(self->arena, pd_buffer_text(&filled));
    return 0;
}

static int input_value(struct conversion *self, const json_t *input, const char *name,
                       const char **value, pd_error *err)
{
    const char *written = text_of(input, "value");
    if (!written)
        return plain_input(self, input, name, value, err);
    if (check_types(input, err) < 0)
        return pd_wrap(err, "'%.80s'", name);
    *value = written;
    if (fill_variables(self, member(input, "variables"), value, err) < 0)
        return -1;
    /* A file may mark the whole as secret, and not the variable in it. */
    if (*value && json_is_true(member(input, "isSecret")) && strcmp(*value, written) != 0 &&
        !strstr(*value, PD_SECRET_REFERENCE_OPEN))
        return fail_secret(name, err);
    return *value || !json_is_true(member(input, "isRequired"))
               ? 0
               : invalid(err, "'%.80s' needs an input for each variable in '%.200s'", name,
                         written);
}

static int put_pairs(struct conversion *self, const json_t *inputs, ProtobufCMessage *message,
                     const char *field, pd_error *err)
{
    if (json_array_size(inputs) > MAX_INPUTS)
        return invalid(err, "it has more than %d headers or variables", MAX_INPUTS);
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const json_t *input = json_array_get(inputs, i);
        const char *name = text_of(input, "name"), *value;
        if (!name)
            return invalid(err, "a header or a variable has no name");
        if (input_value(self, input, name, &value, err) < 0)
            return -1;
        if (value)
            pd_message_put(message, field, name, value, self->arena);
    }
    return 0;
}

static int convert_remote(struct conversion *self, const json_t *entry,
                          Paddock__V1__ToolServer *server, pd_error *err)
{
    const char *url = text_of(entry, "url");
    if (url && fill_variables(self, member(entry, "variables"), &url, err) < 0)
        return -1;
    if (!url)
        return invalid(err, "its remote has no URL, or that has a variable without an input");
    server->transport_case = PADDOCK__V1__TOOL_SERVER__TRANSPORT_REMOTE;
    server->remote = pd_message_new(self->arena, &paddock__v1__remote_tool_server__descriptor);
    server->remote->url = (char *)url;
    return put_pairs(self, member(entry, "headers"), &server->remote->base, "headers", err);
}

static void add_word(struct conversion *self, Paddock__V1__ToolProcess *process, const char *word)
{
    process->argv[process->n_argv++] = pd_arena_strdup(self->arena, word);
}

/* A named one whose format is boolean, or whose value is empty, is a bare flag. */
static int add_argument(struct conversion *self, const json_t *argument,
                        Paddock__V1__ToolProcess *process, pd_error *err)
{
    const char *type = text_of(argument, "type");
    bool is_named = pd_text_equal(type, "named");
    if (!is_named && !pd_text_equal(type, "positional"))
        return invalid(err,
                       "an argument's `type` is \"named\" or \"positional\", and not \"%.40s\"",
                       type ? type : "");
    const char *name = text_of(argument, is_named ? "name" : "valueHint"), *value;
    if (is_named && !name)
        return invalid(err, "a named argument has no name");
    if (input_value(self, argument, name ? name : "", &value, err) < 0)
        return -1;
    bool is_flag = is_named && pd_text_equal(text_of(argument, "format"), "boolean");
    if (!value || (is_flag && strcmp(value, "false") == 0))
        return 0;
    if (is_named)
        add_word(self, process, name);
    if (!is_flag && (*value || !is_named))
        add_word(self, process, value);
    return 0;
}

/* These go into a line for the shell. */
static bool is_plain(const char *text, const char *characters)
{
    return !pd_text_empty(text) && *text != '-' && !text[strspn(text, characters)];
}

static void run_by_registry(struct conversion *self, const json_t *entry,
                            Paddock__V1__ToolProcess *process)
{
    const char *name = text_of(entry, "identifier"), *version = text_of(entry, "version");
    const char *registry = text_of(entry, "registryBaseUrl");
    pd_arena *arena = self->arena;
    if (pd_text_equal(text_of(entry, "registryType"), "npm")) {
        add_word(self, process, "npx");
        add_word(self, process, "--yes");
        if (registry)
            add_word(self, process, pd_arena_format(arena, "--registry=%s", registry));
        add_word(self, process, pd_arena_format(arena, "%s@%s", name, version));
        return;
    }
    process->setup = pd_arena_array(arena, 2, sizeof(char *));
    process->setup[process->n_setup++] = "python3 -m venv " VENV;
    process->setup[process->n_setup++] = pd_arena_format(
        arena, VENV "/bin/pip install --quiet %s%s%s'%s==%s'", registry ? "--index-url " : "",
        registry ? registry : "", registry ? "/simple " : "", name, version);
    add_word(self, process, pd_arena_format(arena, VENV "/bin/%s", name));
}

static int check_package(const json_t *entry, pd_error *err)
{
    const char *registry = text_of(entry, "registryBaseUrl");
    const json_t *for_runtime = member(entry, "runtimeArguments");
    if (!is_plain(text_of(entry, "identifier"), PACKAGE_CHARACTERS) ||
        !is_plain(text_of(entry, "version"), PACKAGE_CHARACTERS) ||
        (registry && !is_plain(registry, PACKAGE_CHARACTERS ":")))
        return invalid(err, "its package needs a plain identifier, exact version and registry URL");
    for (size_t i = 0; i < json_array_size(for_runtime); i++) {
        const json_t *argument = json_array_get(for_runtime, i);
        const char *word = text_of(argument, text_of(argument, "name") ? "name" : "value");
        if (!pd_text_equal(word, "-y") && !pd_text_equal(word, "--yes"))
            return invalid(err,
                           "its package has runtimeArguments, which are not supported; register "
                           "it with a command of your own");
    }
    if (json_array_size(member(entry, "packageArguments")) > MAX_INPUTS)
        return invalid(err, "its package has more than %d arguments", MAX_INPUTS);
    return 0;
}

static int convert_package(struct conversion *self, const json_t *entry,
                           Paddock__V1__ToolServer *server, pd_error *err)
{
    if (check_package(entry, err) < 0)
        return -1;
    const json_t *arguments = member(entry, "packageArguments");
    server->transport_case = PADDOCK__V1__TOOL_SERVER__TRANSPORT_PROCESS;
    Paddock__V1__ToolProcess *process = server->process =
        pd_message_new(self->arena, &paddock__v1__tool_process__descriptor);
    process->argv = pd_arena_array(self->arena, 4 + 2 * json_array_size(arguments), sizeof(char *));
    run_by_registry(self, entry, process);
    for (size_t i = 0; i < json_array_size(arguments); i++)
        if (add_argument(self, json_array_get(arguments, i), process, err) < 0)
            return -1;
    return put_pairs(self, member(entry, "environmentVariables"), &process->base, "env", err);
}

/* "remote", "npm" or "pypi"; NULL if it cannot be used. */
static const char *kind_of(const json_t *entry)
{
    const char *registry = text_of(entry, "registryType");
    const char *transport = text_of(member(entry, "transport"), "type");
    if (pd_text_equal(text_of(entry, "type"), "streamable-http"))
        return "remote";
    bool is_known = pd_text_equal(registry, "npm") || pd_text_equal(registry, "pypi");
    return is_known && (!transport || strcmp(transport, "stdio") == 0) ? registry : NULL;
}

static int convert_first(struct conversion *self, const json_t *file, const char *use,
                         Paddock__V1__ToolServer *server, pd_error *err)
{
    const json_t *lists[] = {member(file, "remotes"), member(file, "packages")};
    for (size_t i = 0; i < PD_COUNT(lists); i++) {
        for (size_t j = 0; j < json_array_size(lists[i]); j++) {
            const json_t *entry = json_array_get(lists[i], j);
            const char *kind = kind_of(entry);
            if (!kind || (*use && strcasecmp(kind, use) != 0))
                continue;
            if (check_types(entry, err) < 0)
                return -1;
            return (strcmp(kind, "remote") == 0 ? convert_remote : convert_package)(self, entry,
                                                                                    server, err);
        }
    }
    if (*use)
        return invalid(err, "it offers no '%.20s' that can be used; ask for remote, npm or pypi",
                       use);
    return invalid(err, "it offers no remote with streamable HTTP, and no npm or PyPI package with "
                        "stdio. Register any other with its image or template, and a command");
}

/* "io.example/Weather_MCP" gives "weather-mcp". */
static char *short_name(const char *name, pd_arena *arena)
{
    const char *slash = strrchr(name, '/');
    char *text = pd_arena_format(arena, "%.*s", PD_MAX_TOOL_SERVER_NAME, slash ? slash + 1 : name);
    for (char *at = text; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '-';
    for (size_t length = strlen(text); length > 0 && text[length - 1] == '-';)
        text[--length] = '\0';
    return text + strspn(text, "-");
}

static int convert(const Paddock__V1__ConvertServerJsonRequest *request,
                   Paddock__V1__ToolServer *server, pd_arena *arena, pd_error *err)
{
    struct conversion self = {PD_STRING_MAP(request, inputs), .arena = arena};
    pd_auto(json_t) json_t *whole = NULL;
    if (request->server_json.len > MAX_FILE || self.inputs.count > MAX_INPUTS)
        return invalid(err, "it may have %zu KiB, and %d inputs", MAX_FILE / PD_KIB, MAX_INPUTS);
    if (pd_json_parse(request->server_json.data, request->server_json.len, &whole, err) < 0)
        return -1;
    const json_t *file = json_is_object(member(whole, "server")) ? member(whole, "server") : whole;
    const char *name = text_of(file, "name"), *description = text_of(file, "description");
    if (!name)
        return invalid(err, "it has no `name`, so it is no server.json of the MCP Registry");
    server->name = short_name(name, arena);
    server->description = pd_arena_strdup(arena, description ? description : "");
    if (convert_first(&self, file, request->use, server, err) < 0)
        return -1;
    for (size_t i = 0; i < self.inputs.count; i++)
        if (!self.used[i])
            return invalid(err, "it takes no input '%.80s'", self.inputs.pairs[i]->key);
    return 0;
}

Paddock__V1__ToolServer *server_json_convert(const Paddock__V1__ConvertServerJsonRequest *request,
                                             pd_arena *arena, pd_error *err)
{
    Paddock__V1__ToolServer *server = pd_message_new(arena, &paddock__v1__tool_server__descriptor);
    if (convert(request, server, arena, err) == 0)
        return server;
    pd_error_prefix(err, "server.json");
    return NULL;
}
