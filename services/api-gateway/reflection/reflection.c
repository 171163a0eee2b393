#include "services/api-gateway/reflection/reflection.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "grpc/reflection/v1/reflection.methods.h"
#include "services/api-gateway/reflection/catalog.h"

#define OLD_PATH "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"

/* The caller shows no key, so it gets little to hold on to. */
enum { LIFETIME_MS = 60000, MAX_REQUESTS = 256, MAX_UNREAD_BYTES = 64 * 1024 };

typedef Grpc__Reflection__V1__ServerReflectionRequest question;
typedef Grpc__Reflection__V1__ServerReflectionResponse answer;

#define ASKS(what) GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_##what
#define GIVES(what) GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_##what
#define NEW(arena, type) pd_message_new(arena, &grpc__reflection__v1__##type##__descriptor)

struct session {
    pd_stream *stream;
    pd_timer *timer;
    unsigned request_count;
};

const pd_method *reflection_method(const char *path)
{
    const pd_method *method = &pd_method_server_reflection_info;
    return pd_text_equal(path, method->path) || pd_text_equal(path, OLD_PATH) ? method : NULL;
}

static catalog_file *file_named(const char *name)
{
    for (catalog_file *file = catalog_files; file->name; file++)
        if (pd_text_equal(file->name, name))
            return file;
    return NULL;
}

static catalog_file *file_declaring(const char *name)
{
    for (catalog_symbol *symbol = catalog_symbols; symbol->name; symbol++)
        if (pd_text_equal(symbol->name, name))
            return symbol->file;
    return NULL;
}

static catalog_file *file_extending(const Grpc__Reflection__V1__ExtensionRequest *wanted)
{
    for (catalog_symbol *symbol = catalog_symbols; symbol->name; symbol++)
        if (pd_text_equal(symbol->extends, wanted->containing_type) &&
            symbol->number == wanted->extension_number)
            return symbol->file;
    return NULL;
}

static int fail_unknown(pd_error *err)
{
    return pd_fail(err, PD_NOT_FOUND, "the public API has no such file, symbol or extension");
}

static int give_file(catalog_file *file, answer *out, pd_arena *arena, pd_error *err)
{
    if (!file)
        return fail_unknown(err);
    Grpc__Reflection__V1__FileDescriptorResponse *files = NEW(arena, file_descriptor_response);
    pd_autobuffer pd_buffer list = {0};
    for (catalog_file *const *each = file->needs; *each; each++) {
        ProtobufCBinaryData bytes = {(*each)->length, (uint8_t *)(*each)->descriptor};
        pd_buffer_append(&list, &bytes, sizeof bytes);
        files->n_file_descriptor_proto++;
    }
    files->file_descriptor_proto = (void *)pd_arena_copy(arena, list.data, list.length);
    out->message_response_case = GIVES(FILE_DESCRIPTOR_RESPONSE);
    out->file_descriptor_response = files;
    return 0;
}

static int give_extensions(char *type, answer *out, pd_arena *arena, pd_error *err)
{
    if (!file_declaring(type))
        return fail_unknown(err);
    Grpc__Reflection__V1__ExtensionNumberResponse *numbers = NEW(arena, extension_number_response);
    pd_autobuffer pd_buffer list = {0};
    for (catalog_symbol *symbol = catalog_symbols; symbol->name; symbol++)
        if (pd_text_equal(symbol->extends, type))
            pd_buffer_append(&list, &(int32_t){symbol->number}, sizeof(int32_t));
    numbers->base_type_name = type;
    numbers->n_extension_number = list.length / sizeof(int32_t);
    numbers->extension_number = (void *)pd_arena_copy(arena, pd_buffer_text(&list), list.length);
    out->message_response_case = GIVES(ALL_EXTENSION_NUMBERS_RESPONSE);
    out->all_extension_numbers_response = numbers;
    return 0;
}

static int give_services(answer *out, pd_arena *arena)
{
    Grpc__Reflection__V1__ListServiceResponse *services = NEW(arena, list_service_response);
    pd_autobuffer pd_buffer list = {0};
    for (catalog_symbol *symbol = catalog_symbols; symbol->name; symbol++) {
        if (!symbol->is_service)
            continue;
        Grpc__Reflection__V1__ServiceResponse *service = NEW(arena, service_response);
        service->name = (char *)symbol->name;
        pd_buffer_append(&list, &service, sizeof service);
        services->n_service++;
    }
    services->service = (void *)pd_arena_copy(arena, list.data, list.length);
    out->message_response_case = GIVES(LIST_SERVICES_RESPONSE);
    out->list_services_response = services;
    return 0;
}

static int look_up(const question *asked, answer *out, pd_arena *arena, pd_error *err)
{
    switch (asked->message_request_case) {
    case ASKS(FILE_BY_FILENAME):
        return give_file(file_named(asked->file_by_filename), out, arena, err);
    case ASKS(FILE_CONTAINING_SYMBOL):
        return give_file(file_declaring(asked->file_containing_symbol), out, arena, err);
    case ASKS(FILE_CONTAINING_EXTENSION):
        return give_file(file_extending(asked->file_containing_extension), out, arena, err);
    case ASKS(ALL_EXTENSION_NUMBERS_OF_TYPE):
        return give_extensions(asked->all_extension_numbers_of_type, out, arena, err);
    case ASKS(LIST_SERVICES):
        return give_services(out, arena);
    default:
        return pd_fail(err, PD_INVALID_ARGUMENT, "the request asks for nothing");
    }
}

static void respond(pd_stream *stream, question *asked, pd_arena *arena)
{
    answer *out = NEW(arena, server_reflection_response);
    out->valid_host = asked->host;
    out->original_request = asked;
    pd_error err;
    if (look_up(asked, out, arena, &err) < 0) {
        out->message_response_case = GIVES(ERROR_RESPONSE);
        out->error_response = NEW(arena, error_response);
        out->error_response->error_code = err.code;
        out->error_response->error_message = err.message;
    }
    pd_stream_send(stream, &out->base);
}

static void end(struct session *session, pd_error status)
{
    pd_stream_close(session->stream, &status);
    pd_timer_free(session->timer);
    free(session);
}

static void end_at_limit(void *session)
{
    end(session, (pd_error){PD_RESOURCE_EXHAUSTED,
                            .message = "a reflection call may last a minute, and have 256 "
                                       "requests of 64 KiB; open another"});
}

static void advance(void *user)
{
    struct session *session = user;
    pd_stream *stream = session->stream;
    while (pd_stream_unread(stream) <= MAX_UNREAD_BYTES && pd_stream_writable(stream)) {
        pd_autoarena pd_arena arena = {0};
        question *asked;
        pd_stream_event event =
            pd_stream_receive(stream, pd_method_server_reflection_info.request, &arena, &asked);
        if (event == PD_STREAM_WAIT)
            return;
        if (event != PD_STREAM_MESSAGE) {
            end(session, event == PD_STREAM_END ? (pd_error){PD_OK} : *pd_stream_status(stream));
            return;
        }
        if (++session->request_count > MAX_REQUESTS)
            break;
        respond(stream, asked, &arena);
    }
    if (session->request_count > MAX_REQUESTS || pd_stream_unread(stream) > MAX_UNREAD_BYTES)
        end_at_limit(session);
}

void reflection_serve(pd_stream *stream)
{
    struct session *session = pd_new(struct session);
    session->stream = stream;
    session->timer = pd_timer_new(pd_stream_loop(stream), end_at_limit, session);
    pd_timer_start(session->timer, LIFETIME_MS);
    pd_stream_watch(stream, advance, session);
}
