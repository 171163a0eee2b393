#include "services/api-gateway/dispatch/account.h"

#include <string.h>

#include "common/base/text.h"
#include "common/json/json.h"
#include "common/message/enum.h"
#include "common/message/message.h"
#include "paddock/v1/ports.pb-c.h"
#include "paddock/v1/processes.pb-c.h"
#include "paddock/v1/sandboxes.pb-c.h"

/* With these, an event stays within PD_MAX_AUDIT_EVENT. */
enum { MAX_DETAILS = 100, MAX_DETAIL = 4096, DETAILS_BYTES = 32768 };
enum { MAX_ARGUMENTS = 1000, ARGV_BYTES = 65536 };

/* Each is between spaces. A name that ends in _id counts too. */
static const char plain_fields[] =
    " audiences cidr cidrs comment cwd destination host hosts include issuer lift methods name "
    "owner"
    " owner_claim path paths ports secret secrets server snapshot source tag tags template tenant"
    " tenant_claim tool_server tool_servers tools user volume volumes ";
/* Nothing below these is looked at. */
static const char closed_fields[] = " credentials recipe steps value ";
/* What is below these goes without their name. */
static const char unnamed_fields[] = " command target ";

static bool is_among(const char *names, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = names; (at = strstr(at, name)); at++)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

Paddock__V1__AuditKind account_kind(const pd_method *method)
{
    static const struct {
        const char *service;
        Paddock__V1__AuditKind kind;
    } kinds[] = {
        {"/paddock.v1.SandboxService/", PD_AUDIT_KIND(LIFECYCLE)},
        {"/paddock.v1.SnapshotService/", PD_AUDIT_KIND(LIFECYCLE)},
        {"/paddock.v1.ProcessService/", PD_AUDIT_KIND(COMMAND)},
        {"/paddock.v1.FileService/", PD_AUDIT_KIND(FILE)},
        {"/paddock.v1.PortService/", PD_AUDIT_KIND(PORT)},
        {"/paddock.v1.ApprovalService/", PD_AUDIT_KIND(APPROVAL)},
    };
    for (size_t i = 0; i < PD_COUNT(kinds) && method->role != PADDOCK__V1__ROLE__ROLE_OPERATOR; i++)
        if (pd_text_after(method->path, kinds[i].service))
            return kinds[i].kind;
    return method->backend == PADDOCK__V1__BACKEND__BACKEND_VOLUME ? PD_AUDIT_KIND(FILE)
                                                                   : PD_AUDIT_KIND(ADMIN);
}

struct telling {
    pd_audit_event *event;
    pd_arena *arena;
    pd_arena scratch;
    size_t bytes;
    size_t omitted;
};

static void tell(struct telling *self, const char *name, const char *text)
{
    if (self->event->n_details >= MAX_DETAILS || self->bytes >= DETAILS_BYTES) {
        self->omitted++;
        return;
    }
    self->bytes += strlen(name) + strlen(text);
    pd_audit_detail(self->event, name, text, self->arena);
}

static const void *member(const ProtobufCMessage *message, unsigned offset)
{
    return (const char *)message + offset;
}

/* Where a field's values are, and how many. A message that is absent has none. */
static const void *values_of(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                             size_t *count)
{
    const void *value = member(message, field->offset);
    const void *quantifier = member(message, field->quantifier_offset);
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        *count = *(const size_t *)quantifier;
        return *(const void *const *)value;
    }
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        *count = *(const uint32_t *)quantifier == field->id;
    else
        *count = field->type != PROTOBUF_C_TYPE_MESSAGE || *(const void *const *)value;
    return value;
}

static void append_text(const ProtobufCFieldDescriptor *field, const void *values, size_t at,
                        pd_buffer *out)
{
    ProtobufCBinaryData bytes = field->type == PROTOBUF_C_TYPE_BYTES
                                    ? ((const ProtobufCBinaryData *)values)[at]
                                    : pd_bytes_of(((const char *const *)values)[at]);
    if (bytes.len)
        pd_buffer_append(out, bytes.data, bytes.len);
}

static void append_number(const ProtobufCFieldDescriptor *field, const void *values, size_t at,
                          pd_buffer *out)
{
    bool is_wide = field->type == PROTOBUF_C_TYPE_UINT64 || field->type == PROTOBUF_C_TYPE_INT64;
    uint64_t number = is_wide ? ((const uint64_t *)values)[at] : ((const uint32_t *)values)[at];
    if (field->type == PROTOBUF_C_TYPE_ENUM && number)
        pd_buffer_append_text(out, pd_enum_word_of(field->descriptor, (int)number).text);
    else if (field->type == PROTOBUF_C_TYPE_BOOL && number)
        pd_buffer_append_text(out, "true");
    else if (field->type == PROTOBUF_C_TYPE_INT32 && number)
        pd_buffer_printf(out, "%d", (int32_t)number);
    else if (number && field->type != PROTOBUF_C_TYPE_DOUBLE &&
             field->type != PROTOBUF_C_TYPE_FLOAT)
        pd_buffer_printf(out, "%ju", (uintmax_t)number);
}

static bool is_text(const ProtobufCFieldDescriptor *field)
{
    return field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES;
}

static void tell_values(struct telling *self, const char *name,
                        const ProtobufCFieldDescriptor *field, const void *values, size_t count)
{
    pd_autobuffer pd_buffer text = {0};
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            pd_buffer_append_text(&text, ", ");
        (is_text(field) ? append_text : append_number)(field, values, i, &text);
    }
    if (text.length)
        tell(self, name, pd_audit_text(text.data, text.length, MAX_DETAIL, &self->scratch));
}

static bool is_plain(const char *name)
{
    size_t length = strlen(name);
    return is_among(plain_fields, name) || (length > 3 && strcmp(name + length - 3, "_id") == 0);
}

/* A duration, a time or a wrapped value. */
static void tell_well_known(struct telling *self, const char *name,
                            const ProtobufCFieldDescriptor *field, const ProtobufCMessage *message)
{
    if (is_text(message->descriptor->fields) && !is_plain(field->name))
        return;
    pd_auto(json_t) json_t *value = pd_json_from_message(message, 0);
    pd_autobuffer pd_buffer text = {0};
    if (json_is_string(value))
        pd_buffer_append_text(&text, json_string_value(value));
    else
        pd_json_print(value, 0, &text);
    tell(self, name, pd_audit_text(text.data, text.length, MAX_DETAIL, &self->scratch));
}

static void tell_fields(struct telling *self, const char *prefix, const ProtobufCMessage *message);

static void tell_messages(struct telling *self, const char *prefix, const char *name,
                          const ProtobufCFieldDescriptor *field,
                          const ProtobufCMessage *const *messages, size_t count)
{
    const ProtobufCMessageDescriptor *type = field->descriptor;
    bool is_map = type->n_fields == 2 && pd_text_equal(type->fields[1].name, "value");
    self->omitted += !is_map && count > MAX_DETAILS ? count - MAX_DETAILS : 0;
    for (size_t i = 0; i < PD_MIN(count, (size_t)MAX_DETAILS) && !is_map; i++) {
        const char *own = field->label == PROTOBUF_C_LABEL_REPEATED
                              ? pd_arena_format(&self->scratch, "%s.%zu", name, i)
                              : name;
        if (pd_text_equal(type->package_name, "google.protobuf"))
            tell_well_known(self, own, field, messages[i]);
        else if (is_among(unnamed_fields, field->name))
            tell_fields(self, prefix, messages[i]);
        else
            tell_fields(self, pd_arena_format(&self->scratch, "%s.", own), messages[i]);
    }
}

static void tell_fields(struct telling *self, const char *prefix, const ProtobufCMessage *message)
{
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        size_t count;
        const void *values = values_of(message, field, &count);
        if (count == 0 || is_among(closed_fields, field->name) ||
            (is_text(field) && !is_plain(field->name)))
            continue;
        const char *name = pd_arena_format(&self->scratch, "%s%s", prefix, field->name);
        if (field->type == PROTOBUF_C_TYPE_MESSAGE)
            tell_messages(self, prefix, name, field, values, count);
        else if (!*self->event->sandbox_id || !pd_text_equal(name, "sandbox_id"))
            tell_values(self, name, field, values, count);
    }
}

static void tell_argv(pd_audit_event *event, const Paddock__V1__Command *command, pd_arena *arena)
{
    event->argv = pd_arena_array(arena, PD_MIN(command->n_argv, MAX_ARGUMENTS) + 1, sizeof(char *));
    size_t count = 0;
    for (size_t bytes = 0; count < PD_MIN(command->n_argv, MAX_ARGUMENTS) && bytes < ARGV_BYTES;) {
        const ProtobufCBinaryData *word = &command->argv[count];
        event->argv[count] = pd_audit_text(word->data, word->len, ARGV_BYTES - bytes, arena);
        bytes += strlen(event->argv[count++]);
    }
    event->n_argv = count;
    if (count < command->n_argv)
        event->argv[event->n_argv++] =
            pd_arena_format(arena, "... (%zu arguments in all)", command->n_argv);
}

static void tell_command(struct telling *self, const Paddock__V1__Command *command)
{
    tell_argv(self->event, command, self->arena);
    pd_autobuffer pd_buffer names = {0};
    for (size_t i = 0; i < command->n_env; i++)
        pd_buffer_printf(&names, "%s%.*s", i ? ", " : "", (int)strcspn(command->env[i]->key, "="),
                         command->env[i]->key);
    tell(self, "env", pd_audit_text(names.data, names.length, MAX_DETAIL, &self->scratch));
}

void account_request(pd_audit_event *event, const ProtobufCMessage *request, pd_arena *arena)
{
    struct telling self = {event, arena};
    const Paddock__V1__StartProcessRequest *start = (const void *)request;
    if (request->descriptor == &paddock__v1__start_process_request__descriptor && start->command)
        tell_command(&self, start->command);
    tell_fields(&self, "", request);
    if (self.omitted)
        pd_audit_detail(event, "omitted_details",
                        pd_arena_format(&self.scratch, "%zu", self.omitted), arena);
    pd_arena_done(&self.scratch);
}

/* Adds the value at a path such as "key.id", if the message has that. */
static void tell_path(struct telling *self, const char *name, const ProtobufCMessage *message,
                      const char *path)
{
    size_t length = strcspn(path, "."), count = 0;
    const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field_by_name(
        message->descriptor, pd_arena_copy(&self->scratch, path, length));
    const void *values = field ? values_of(message, field, &count) : NULL;
    if (count == 0 || (field->type == PROTOBUF_C_TYPE_MESSAGE) != (path[length] == '.'))
        return;
    if (path[length])
        tell_path(self, name, *(const ProtobufCMessage *const *)values, path + length + 1);
    else if (!pd_string_map_get(PD_STRING_MAP(self->event, details), name))
        tell_values(self, name, field, values, count);
}

static void tell_children(struct telling *self, const Paddock__V1__ForkSandboxResponse *fork)
{
    pd_autobuffer pd_buffer ids = {0};
    for (size_t i = 0; i < fork->n_children; i++)
        if (fork->children[i]->sandbox)
            pd_buffer_printf(&ids, "%s%s", ids.length ? ", " : "", fork->children[i]->sandbox->id);
    tell(self, "children", pd_buffer_text(&ids));
}

void account_response(pd_audit_event *event, const ProtobufCMessage *response, pd_arena *arena)
{
    static const char *const results[][2] = {
        {"pid", "event.started.pid"},   {"size", "file.size"},
        {"snapshot_id", "snapshot_id"}, {"undo_snapshot_id", "undo_snapshot_id"},
        {"snapshot_id", "snapshot.id"}, {"key_id", "key.id"},
        {"version", "secret.version"},  {"volume_id", "volume.id"},
        {"build_id", "build.id"},       {"image_digest", "image.digest"},
    };
    struct telling self = {event, arena};
    for (size_t i = 0; i < PD_COUNT(results); i++)
        tell_path(&self, results[i][0], response, results[i][1]);
    if (response->descriptor == &paddock__v1__fork_sandbox_response__descriptor)
        tell_children(&self, (const void *)response);
    pd_arena_done(&self.scratch);
}

static const char *port_action(const void *request, bool is_visit)
{
    const Paddock__V1__ConnectPortRequest *connect = request;
    if (connect->server_case == PADDOCK__V1__CONNECT_PORT_REQUEST__SERVER_SSH)
        return "ssh";
    return is_visit ? "visits" : "traffic";
}

pd_audit_event *account_target(const ProtobufCMessage *request, bool is_visit, pd_arena *arena)
{
    static const char *const targets[][2] = {
        {"pid", "process.pid"}, {"tag", "process.tag"}, {"port", "port"}, {"user", "ssh.user"}};
    const ProtobufCMessageDescriptor *type = request->descriptor;
    struct telling self = {.arena = arena};
    if (type == &paddock__v1__connect_port_request__descriptor)
        self.event =
            pd_audit_event_new(PD_AUDIT_KIND(PORT), port_action(request, is_visit), 0, arena);
    else if (type == &paddock__v1__write_input_request__descriptor ||
             type == &paddock__v1__stream_input_request__descriptor)
        self.event = pd_audit_event_new(PD_AUDIT_KIND(COMMAND), "input", 0, arena);
    for (size_t i = 0; self.event && i < PD_COUNT(targets); i++)
        tell_path(&self, targets[i][0], request, targets[i][1]);
    pd_arena_done(&self.scratch);
    return self.event;
}

size_t account_data_size(const ProtobufCMessage *message)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, "data");
    size_t count = 0;
    const ProtobufCBinaryData *data = field ? values_of(message, field, &count) : NULL;
    return count ? data->len : 0;
}

const char *account_tenant(const ProtobufCMessage *response, pd_arena *arena)
{
    static const char *const paths[] = {"tenant_id", "tenant.id", "key.tenant_id"};
    pd_audit_event found = PADDOCK__V1__AUDIT_EVENT__INIT;
    struct telling self = {&found, arena};
    for (size_t i = 0; i < PD_COUNT(paths); i++)
        tell_path(&self, "tenant_id", response, paths[i]);
    pd_arena_done(&self.scratch);
    return found.n_details ? found.details[0]->value : NULL;
}
