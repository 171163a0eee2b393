#include "paddock/v1/volumes.rpc.h"
#include "services/snapshot-store/api/volumes.h"
#include "services/snapshot-store/volumes/files.h"
#include "services/snapshot-store/volumes/reader.h"
#include "services/snapshot-store/volumes/tokens.h"
#include "services/snapshot-store/volumes/upload.h"

struct opened {
    struct volume volume;
    struct file_call call;
};

static void opened_done(struct opened *opened)
{
    volume_done(&opened->volume);
}

#define autoopened pd_cleanup(opened_done) struct opened

static int open_unary(const pd_rpc_context *context, const char *reference, struct opened *opened,
                      pd_error *err)
{
    const struct volume_api *api = context->user;
    opened->call = (struct file_call){&opened->volume, .arena = context->arena};
    if (pd_caller_of(context, &opened->call.caller, err) < 0)
        return -1;
    return volume_open_for(&opened->volume, api->store, &opened->call.caller, reference,
                           context->arena, err);
}

static int open_streamed(struct lane_call *call, const char *reference, struct opened *opened,
                         pd_error *err)
{
    const struct volume_api *api = call->user;
    opened->call = (struct file_call){&opened->volume, call->caller, &call->arena};
    return volume_open_for(&opened->volume, api->store, &call->caller, reference, &call->arena,
                           err);
}

static int stat_volume_file(pd_rpc_context *context,
                            const Paddock__V1__StatVolumeFileRequest *request,
                            Paddock__V1__StatVolumeFileResponse *response, pd_error *err)
{
    autoopened opened = {0};
    if (open_unary(context, request->volume, &opened, err) < 0)
        return -1;
    return files_stat(&opened.call, request, response, err);
}

static int make_volume_directory(pd_rpc_context *context,
                                 const Paddock__V1__MakeVolumeDirectoryRequest *request,
                                 Paddock__V1__MakeVolumeDirectoryResponse *response, pd_error *err)
{
    autoopened opened = {0};
    if (open_unary(context, request->volume, &opened, err) < 0)
        return -1;
    return files_make_directory(&opened.call, request, response, err);
}

static int make_volume_link(pd_rpc_context *context,
                            const Paddock__V1__MakeVolumeLinkRequest *request,
                            Paddock__V1__MakeVolumeLinkResponse *response, pd_error *err)
{
    autoopened opened = {0};
    if (open_unary(context, request->volume, &opened, err) < 0)
        return -1;
    return files_make_link(&opened.call, request, response, err);
}

static int move_volume_file(pd_rpc_context *context,
                            const Paddock__V1__MoveVolumeFileRequest *request,
                            Paddock__V1__MoveVolumeFileResponse *response, pd_error *err)
{
    autoopened opened = {0};
    if (open_unary(context, request->volume, &opened, err) < 0)
        return -1;
    return files_move(&opened.call, request, response, err);
}

static int update_volume_file(pd_rpc_context *context,
                              const Paddock__V1__UpdateVolumeFileRequest *request,
                              Paddock__V1__UpdateVolumeFileResponse *response, pd_error *err)
{
    autoopened opened = {0};
    if (open_unary(context, request->volume, &opened, err) < 0)
        return -1;
    return files_update(&opened.call, request, response, err);
}

static int remove_volume_file(pd_rpc_context *context,
                              const Paddock__V1__RemoveVolumeFileRequest *request,
                              Paddock__V1__RemoveVolumeFileResponse *response, pd_error *err)
{
    autoopened opened = {0};
    if (open_unary(context, request->volume, &opened, err) < 0)
        return -1;
    return files_remove(&opened.call, request, response, err);
}

static int list_volume_files(struct lane_call *call, const void *first, pd_error *err)
{
    const Paddock__V1__ListVolumeFilesRequest *request = first;
    autoopened opened = {0};
    if (open_streamed(call, request->volume, &opened, err) < 0)
        return -1;
    return files_list(&opened.call, request, lane_send, call, err);
}

static int read_volume_file(struct lane_call *call, const void *first, pd_error *err)
{
    const Paddock__V1__ReadVolumeFileRequest *request = first;
    autoopened opened = {0};
    if (open_streamed(call, request->volume, &opened, err) < 0)
        return -1;
    return files_read(&opened.call, request, lane_send, call, err);
}

/* Returns 1 if more is to come. */
static int take(upload *writing, const Paddock__V1__WriteVolumeFileRequest *request, pd_error *err)
{
    if (upload_add(writing, (struct span){request->data.data, request->data.len}, err) < 0)
        return -1;
    return !request->last;
}

static int take_next(struct lane_call *call, upload *writing, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__WriteVolumeFileRequest *request;
    int received =
        pd_blocking_receive(call->blocking, call->method->request, &arena, &request, err);
    if (received == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the upload ended before its `last` message, so nothing was written");
    return received < 0 ? -1 : take(writing, request, err);
}

static int write_volume_file(struct lane_call *call, const void *first, pd_error *err)
{
    const Paddock__V1__WriteVolumeFileRequest *request = first;
    autoopened opened = {0};
    if (open_streamed(call, request->volume, &opened, err) < 0)
        return -1;
    pd_auto(upload) upload *writing = upload_begin(&opened.call, request->target, err);
    int more = writing ? take(writing, request, err) : -1;
    while (more > 0)
        more = take_next(call, writing, err);
    Paddock__V1__WriteVolumeFileResponse response = PADDOCK__V1__WRITE_VOLUME_FILE_RESPONSE__INIT;
    if (more < 0 || upload_finish(writing, &response, err) < 0)
        return -1;
    return lane_send(call, &response.base, err);
}

static void accept_list(pd_rpc_context *context, pd_stream *stream)
{
    lane_accept(((struct volume_api *)context->user)->downloads, context, stream,
                list_volume_files);
}

static void accept_read(pd_rpc_context *context, pd_stream *stream)
{
    lane_accept(((struct volume_api *)context->user)->downloads, context, stream, read_volume_file);
}

static void accept_write(pd_rpc_context *context, pd_stream *stream)
{
    lane_accept(((struct volume_api *)context->user)->uploads, context, stream, write_volume_file);
}

void serve_volume_files(pd_rpc_server *server, struct volume_api *api)
{
    static const pd_volume_file_service_handlers handlers = {
        .list_volume_files = accept_list,
        .read_volume_file = accept_read,
        .write_volume_file = accept_write,
        .stat_volume_file = stat_volume_file,
        .make_volume_directory = make_volume_directory,
        .make_volume_link = make_volume_link,
        .move_volume_file = move_volume_file,
        .update_volume_file = update_volume_file,
        .remove_volume_file = remove_volume_file,
    };
    pd_serve_volume_file_service(server, &handlers, api);
}
