#include "services/template-builder/steps/files.h"

#include "common/base/reason.h"
#include "common/message/message.h"
#include "paddock/v1/files.methods.h"

#define MAX_TEXT PD_MIB

static int read_all(struct guest *guest, const char *path, pd_buffer *text, pd_error *err)
{
    Paddock__V1__ReadFileRequest request = PADDOCK__V1__READ_FILE_REQUEST__INIT;
    request.path = pd_bytes_of(path);
    request.user = "root";
    pd_auto(pd_blocking) pd_blocking *call =
        guest_ask(guest, &pd_method_read_file, &request.base, err);
    while (call && text->length <= MAX_TEXT) {
        pd_autoarena pd_arena arena = {0};
        Paddock__V1__ReadFileResponse *response;
        int got = pd_blocking_receive(call, pd_method_read_file.response, &arena, &response, err);
        if (got <= 0)
            return got;
        pd_buffer_append(text, response->data.data, response->data.len);
    }
    return call ? pd_fail(err, PD_FAILED_PRECONDITION, "%s is larger than 1 MiB", path) : -1;
}

int guest_read_text(struct guest *guest, const char *path, pd_arena *arena, char **text,
                    pd_error *err)
{
    pd_autobuffer pd_buffer contents = {0};
    pd_error cause;
    *text = NULL;
    if (read_all(guest, path, &contents, &cause) < 0)
        return pd_error_is(&cause, PD_REASON_FILE_NOT_FOUND) ? 0 : pd_fail_with(err, &cause);
    *text = pd_arena_strdup(arena, pd_buffer_text(&contents));
    return 0;
}

static int call(struct guest *guest, const pd_method *method, const ProtobufCMessage *request,
                pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    return guest_call(guest, method, request, &arena, NULL, err);
}

int guest_write_text(struct guest *guest, const char *path, uint32_t mode, const char *text,
                     pd_error *err)
{
    Paddock__V1__WriteFileRequest__Target target = PADDOCK__V1__WRITE_FILE_REQUEST__TARGET__INIT;
    target.path = pd_bytes_of(path);
    target.user = "root";
    target.mode = mode;
    Paddock__V1__WriteFileRequest request = PADDOCK__V1__WRITE_FILE_REQUEST__INIT;
    request.target = &target;
    request.data = pd_bytes_of(text);
    request.last = true;
    return call(guest, &pd_method_write_file, &request.base, err);
}

int guest_remove_file(struct guest *guest, const char *path, bool recursive, pd_error *err)
{
    Paddock__V1__RemoveFileRequest request = PADDOCK__V1__REMOVE_FILE_REQUEST__INIT;
    request.path = pd_bytes_of(path);
    request.user = "root";
    request.recursive = recursive;
    request.allow_missing = true;
    return call(guest, &pd_method_remove_file, &request.base, err);
}

int guest_move_file(struct guest *guest, const char *from, const char *to, pd_error *err)
{
    Paddock__V1__MoveFileRequest request = PADDOCK__V1__MOVE_FILE_REQUEST__INIT;
    request.source = pd_bytes_of(from);
    request.destination = pd_bytes_of(to);
    request.user = "root";
    pd_error cause;
    if (call(guest, &pd_method_move_file, &request.base, &cause) == 0)
        return 1;
    return pd_error_is(&cause, PD_REASON_FILE_NOT_FOUND) ? 0 : pd_fail_with(err, &cause);
}

int guest_make_directory(struct guest *guest, const char *path, const char *user, pd_error *err)
{
    Paddock__V1__MakeDirectoryRequest request = PADDOCK__V1__MAKE_DIRECTORY_REQUEST__INIT;
    request.path = pd_bytes_of(path);
    request.user = (char *)user;
    return call(guest, &pd_method_make_directory, &request.base, err);
}

static int has(struct guest *guest, const char *path, Paddock__V1__FileType type, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__StatFileRequest request = PADDOCK__V1__STAT_FILE_REQUEST__INIT;
    request.path = pd_bytes_of(path);
    request.user = "root";
    Paddock__V1__StatFileResponse *response;
    pd_error cause;
    if (guest_call(guest, &pd_method_stat_file, &request.base, &arena, &response, &cause) < 0)
        return pd_error_is(&cause, PD_REASON_FILE_NOT_FOUND) ? 0 : pd_fail_with(err, &cause);
    return response->file && response->file->type == type;
}

int guest_has_directory(struct guest *guest, const char *path, pd_error *err)
{
    return has(guest, path, PADDOCK__V1__FILE_TYPE__FILE_TYPE_DIRECTORY, err);
}

int guest_has_file(struct guest *guest, const char *path, pd_error *err)
{
    return has(guest, path, PADDOCK__V1__FILE_TYPE__FILE_TYPE_REGULAR, err);
}
