/* envd's file system calls, but for ListDir, which is in listing.c. */
#include "common/message/message.h"
#include "paddock/v1/files.methods.h"
#include "services/api-gateway/e2b/envd/entry.h"
#include "services/api-gateway/e2b/envd/translation.h"

static int to_stat(struct e2b_translation *translation, const void *request, void *native,
                   pd_error *err)
{
    (void)err;
    Paddock__V1__StatFileRequest *stat = native;
    stat->sandbox_id = translation->sandbox_id;
    stat->user = translation->user;
    stat->path = pd_bytes_of(((const Envd__Place *)request)->path);
    return 0;
}

static int to_make(struct e2b_translation *translation, const void *request, void *native,
                   pd_error *err)
{
    (void)err;
    Paddock__V1__MakeDirectoryRequest *make = native;
    make->sandbox_id = translation->sandbox_id;
    make->user = translation->user;
    make->path = pd_bytes_of(((const Envd__Place *)request)->path);
    return 0;
}

static int to_move(struct e2b_translation *translation, const void *request, void *native,
                   pd_error *err)
{
    (void)err;
    const Envd__Rename *rename = request;
    Paddock__V1__MoveFileRequest *move = native;
    move->sandbox_id = translation->sandbox_id;
    move->user = translation->user;
    move->source = pd_bytes_of(rename->source);
    move->destination = pd_bytes_of(rename->destination);
    return 0;
}

static int to_remove(struct e2b_translation *translation, const void *request, void *native,
                     pd_error *err)
{
    (void)err;
    Paddock__V1__RemoveFileRequest *remove = native;
    remove->sandbox_id = translation->sandbox_id;
    remove->user = translation->user;
    remove->path = pd_bytes_of(((const Envd__Place *)request)->path);
    remove->recursive = true;
    remove->allow_missing = true;
    return 0;
}

static Paddock__V1__Watch *to_watch(const struct e2b_translation *translation,
                                    const Envd__Watch *given)
{
    Paddock__V1__Watch *watch = pd_message_new(translation->arena, &paddock__v1__watch__descriptor);
    watch->user = translation->user;
    watch->path = pd_bytes_of(given->path);
    watch->recursive = given->recursive;
    watch->describe_files = given->include_entry;
    return watch;
}

static int to_watch_stream(struct e2b_translation *translation, const void *request, void *native,
                           pd_error *err)
{
    (void)err;
    Paddock__V1__WatchFilesRequest *watch = native;
    watch->sandbox_id = translation->sandbox_id;
    watch->watch = to_watch(translation, request);
    return 0;
}

static int to_create_watcher(struct e2b_translation *translation, const void *request, void *native,
                             pd_error *err)
{
    (void)err;
    Paddock__V1__CreateWatcherRequest *create = native;
    create->sandbox_id = translation->sandbox_id;
    create->watch = to_watch(translation, request);
    return 0;
}

static int to_poll(struct e2b_translation *translation, const void *request, void *native,
                   pd_error *err)
{
    (void)err;
    Paddock__V1__PollWatcherRequest *poll = native;
    poll->sandbox_id = translation->sandbox_id;
    poll->watcher_id = ((const Envd__Watcher *)request)->watcher_id;
    return 0;
}

static int to_delete_watcher(struct e2b_translation *translation, const void *request, void *native,
                             pd_error *err)
{
    (void)err;
    Paddock__V1__DeleteWatcherRequest *delete = native;
    delete->sandbox_id = translation->sandbox_id;
    delete->watcher_id = ((const Envd__Watcher *)request)->watcher_id;
    return 0;
}

static int send_entry(const struct e2b_translation *translation, const Paddock__V1__FileInfo *file,
                      pd_error *err)
{
    if (!file)
        return pd_fail(err, PD_INTERNAL, "the sandbox did not describe the file");
    Envd__Described described = ENVD__DESCRIBED__INIT;
    described.entry = e2b_entry(file, translation->arena);
    pd_stream_send(translation->client, &described.base);
    return 0;
}

static int from_stat(struct e2b_translation *translation, const void *native, pd_error *err)
{
    return send_entry(translation, ((const Paddock__V1__StatFileResponse *)native)->file, err);
}

static int from_move(struct e2b_translation *translation, const void *native, pd_error *err)
{
    return send_entry(translation, ((const Paddock__V1__MoveFileResponse *)native)->file, err);
}

static int from_make(struct e2b_translation *translation, const void *native, pd_error *err)
{
    const Paddock__V1__MakeDirectoryResponse *made = native;
    if (!made->created)
        return pd_fail(err, PD_ALREADY_EXISTS, "the directory exists already");
    return send_entry(translation, made->file, err);
}

static Envd__ChangeType change_type(Paddock__V1__FileEventType type)
{
    switch (type) {
    case PADDOCK__V1__FILE_EVENT_TYPE__FILE_EVENT_TYPE_CREATED:
        return ENVD__CHANGE_TYPE__EVENT_TYPE_CREATE;
    case PADDOCK__V1__FILE_EVENT_TYPE__FILE_EVENT_TYPE_WRITTEN:
        return ENVD__CHANGE_TYPE__EVENT_TYPE_WRITE;
    case PADDOCK__V1__FILE_EVENT_TYPE__FILE_EVENT_TYPE_REMOVED:
        return ENVD__CHANGE_TYPE__EVENT_TYPE_REMOVE;
    case PADDOCK__V1__FILE_EVENT_TYPE__FILE_EVENT_TYPE_MOVED:
        return ENVD__CHANGE_TYPE__EVENT_TYPE_RENAME;
    case PADDOCK__V1__FILE_EVENT_TYPE__FILE_EVENT_TYPE_ATTRIBUTES_CHANGED:
        return ENVD__CHANGE_TYPE__EVENT_TYPE_CHMOD;
    default:
        return ENVD__CHANGE_TYPE__EVENT_TYPE_UNSPECIFIED;
    }
}

static int from_event(const Paddock__V1__FileEvent *event, pd_arena *arena, Envd__Change **change,
                      pd_error *err)
{
    if (event->type == PADDOCK__V1__FILE_EVENT_TYPE__FILE_EVENT_TYPE_OVERFLOW)
        return pd_fail(err, PD_DATA_LOSS,
                       "changes came faster than they were read, and some were lost; list the "
                       "directory again");
    *change = pd_message_new(arena, &envd__change__descriptor);
    (*change)->name = e2b_text(event->path, arena);
    (*change)->type = change_type(event->type);
    (*change)->entry = e2b_entry(event->file, arena);
    return 0;
}

static int from_watch_stream(struct e2b_translation *translation, const void *native, pd_error *err)
{
    const Paddock__V1__WatchFilesResponse *batch = native;
    Envd__WatchFrame frame = ENVD__WATCH_FRAME__INIT;
    if (!translation->responded) {
        frame.kind_case = ENVD__WATCH_FRAME__KIND_START;
        frame.start = pd_message_new(translation->arena, &envd__nothing__descriptor);
        pd_stream_send(translation->client, &frame.base);
    }
    frame.kind_case = ENVD__WATCH_FRAME__KIND_FILESYSTEM;
    for (size_t i = 0; i < batch->n_events; i++) {
        if (from_event(batch->events[i], translation->arena, &frame.filesystem, err) < 0)
            return -1;
        pd_stream_send(translation->client, &frame.base);
    }
    return 0;
}

static int from_create_watcher(struct e2b_translation *translation, const void *native,
                               pd_error *err)
{
    (void)err;
    Envd__Watcher watcher = ENVD__WATCHER__INIT;
    watcher.watcher_id = ((const Paddock__V1__CreateWatcherResponse *)native)->watcher_id;
    pd_stream_send(translation->client, &watcher.base);
    return 0;
}

static int from_poll(struct e2b_translation *translation, const void *native, pd_error *err)
{
    const Paddock__V1__PollWatcherResponse *batch = native;
    Envd__ChangeList list = ENVD__CHANGE_LIST__INIT;
    list.n_events = batch->n_events;
    list.events = pd_arena_array(translation->arena, list.n_events, sizeof *list.events);
    for (size_t i = 0; i < list.n_events; i++)
        if (from_event(batch->events[i], translation->arena, &list.events[i], err) < 0)
            return -1;
    pd_stream_send(translation->client, &list.base);
    return 0;
}

static const Envd__WatchFrame keepalive = {
    PROTOBUF_C_MESSAGE_INIT(&envd__watch_frame__descriptor),
    ENVD__WATCH_FRAME__KIND_KEEPALIVE,
    .keepalive = &(Envd__Nothing)ENVD__NOTHING__INIT,
};

const struct e2b_rpc e2b_filesystem_rpcs[] = {
    {"/filesystem.Filesystem/Stat", &envd__place__descriptor, &envd__described__descriptor,
     &pd_method_stat_file, to_stat, from_stat},
    {"/filesystem.Filesystem/MakeDir", &envd__place__descriptor, &envd__described__descriptor,
     &pd_method_make_directory, to_make, from_make, .means_invalid = PD_ALREADY_EXISTS},
    {"/filesystem.Filesystem/Move", &envd__rename__descriptor, &envd__described__descriptor,
     &pd_method_move_file, to_move, from_move},
    {"/filesystem.Filesystem/Remove", &envd__place__descriptor, &envd__nothing__descriptor,
     &pd_method_remove_file, to_remove},
    {"/filesystem.Filesystem/WatchDir", &envd__watch__descriptor, &envd__watch_frame__descriptor,
     &pd_method_watch_files, to_watch_stream, from_watch_stream, &keepalive.base},
    {"/filesystem.Filesystem/CreateWatcher", &envd__watch__descriptor, &envd__watcher__descriptor,
     &pd_method_create_watcher, to_create_watcher, from_create_watcher},
    {"/filesystem.Filesystem/GetWatcherEvents", &envd__watcher__descriptor,
     &envd__change_list__descriptor, &pd_method_poll_watcher, to_poll, from_poll},
    {"/filesystem.Filesystem/RemoveWatcher", &envd__watcher__descriptor, &envd__nothing__descriptor,
     &pd_method_delete_watcher, to_delete_watcher},
    {NULL},
};
