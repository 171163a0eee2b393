#include "cli/volume/remote.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"

remote remote_parse(pd_arena *arena, const char *text)
{
    size_t length = strspn(text, PD_LETTERS_AND_DIGITS "-_");
    if (length == 0 || text[length] != ':')
        return (remote){.path = text};
    const char *path = text + length + 1;
    return (remote){pd_arena_copy(arena, text, length), *path ? path : "/"};
}

int remote_operand(cli_call *call, size_t index, remote *parsed, pd_error *err)
{
    *parsed = remote_parse(call->arena, call->operands[index]);
    if (!parsed->volume)
        return cli_misuse(call, "write the path as VOLUME:PATH, as in data:/notes.txt", err);
    return 0;
}

int remote_stat(client *api, remote at, pd_arena *arena, volume_file **file, pd_error *err)
{
    Paddock__V1__StatVolumeFileRequest request = PADDOCK__V1__STAT_VOLUME_FILE_REQUEST__INIT;
    Paddock__V1__StatVolumeFileResponse *response = NULL;
    request.volume = at.volume;
    request.path = pd_bytes_of(at.path);
    if (client_call(api, &pd_method_stat_volume_file, &request.base, arena, &response, err) < 0)
        return -1;
    *file = response->file;
    return *file ? 0 : pd_fail(err, PD_INTERNAL, "the API's answer describes no file");
}

static pd_stream *begin_listing(client *api, remote at, uint32_t depth)
{
    Paddock__V1__ListVolumeFilesRequest request = PADDOCK__V1__LIST_VOLUME_FILES_REQUEST__INIT;
    request.volume = at.volume;
    request.path = pd_bytes_of(at.path);
    request.depth = depth;
    return client_begin(api, &pd_method_list_volume_files, &request.base);
}

int remote_is_directory(client *api, remote at, bool *is_directory, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    volume_file *file = NULL;
    *is_directory = false;
    if (remote_stat(api, at, &arena, &file, err) < 0)
        return pd_error_is(err, PD_REASON_FILE_NOT_FOUND) ? 0 : -1;
    *is_directory = file->type == VOLUME_FILE_TYPE(DIRECTORY);
    if (file->type != VOLUME_FILE_TYPE(SYMBOLIC_LINK))
        return 0;
    pd_auto(pd_stream) pd_stream *stream = begin_listing(api, at, 1);
    void *first = NULL;
    *is_directory = client_receive(stream, &pd_method_list_volume_files, &arena, &first, err) == 0;
    return *is_directory || err->code == PD_NOT_FOUND || err->code == PD_FAILED_PRECONDITION ? 0
                                                                                             : -1;
}

static int compare_paths(const void *a, const void *b)
{
    const ProtobufCBinaryData x = (*(volume_file *const *)a)->path;
    const ProtobufCBinaryData y = (*(volume_file *const *)b)->path;
    const size_t shared = PD_MIN(x.len, y.len);
    int order = shared ? memcmp(x.data, y.data, shared) : 0;
    return order ? order : (x.len > y.len) - (x.len < y.len);
}

volume_file **remote_list(client *api, remote at, uint32_t depth, pd_arena *arena, size_t *count,
                          pd_error *err)
{
    pd_auto(pd_stream) pd_stream *stream = begin_listing(api, at, depth);
    pd_autobuffer pd_buffer found = {0};
    for (;;) {
        Paddock__V1__ListVolumeFilesResponse *response = NULL;
        if (client_receive(stream, &pd_method_list_volume_files, arena, &response, err) < 0)
            return NULL;
        if (!response)
            break;
        pd_buffer_append(&found, response->files, response->n_files * sizeof(void *));
        cli_meter("Listed %zu files", found.length / sizeof(void *));
    }
    cli_meter_clear();
    *count = found.length / sizeof(void *);
    volume_file **files = pd_arena_array(arena, *count, sizeof(void *));
    memcpy(files, pd_buffer_text(&found), found.length);
    qsort(files, *count, sizeof(void *), compare_paths);
    return files;
}

const char *remote_text(pd_arena *arena, ProtobufCBinaryData bytes)
{
    return bytes.len ? pd_arena_copy(arena, bytes.data, bytes.len) : "";
}
