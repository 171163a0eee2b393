/* The tools that read, write and list a sandbox's files. */
#include <string.h>

#include "common/base/text.h"
#include "common/json/forms.h"
#include "common/toolbox/job.h"
#include "paddock/v1/files.methods.h"

#define USUAL_READ (64 * PD_KIB)
#define MAX_READ (512 * PD_KIB)
#define MAX_WRITE (2 * PD_MIB)
#define MAX_LISTING (64 * PD_KIB)
#define MAX_OFFSET (UINT64_C(1) << 53)

#define PATH_PARAMETER                                                                             \
    {                                                                                              \
        "path", PARAMETER_TEXT, "Absolute, or from the user's home.", true                         \
    }

struct reading {
    uint64_t size; /* of the file */
    uint8_t *data;
    size_t length;
    size_t room; /* one more than is wanted, to learn whether more follows */
};

static bool receive_piece(job *work, const void *response)
{
    const Paddock__V1__ReadFileResponse *piece = response;
    struct reading *read = work->state;
    if (piece->file)
        read->size = PD_MIN(piece->file->size, MAX_OFFSET);
    size_t size = PD_MIN(piece->data.len, read->room - read->length);
    if (size > 0)
        memcpy(read->data + read->length, piece->data.data, size);
    read->length += size;
    return size == piece->data.len;
}

static json_t *base64_of(const uint8_t *data, size_t length)
{
    pd_autofree char *text = pd_base64_encode(data, length);
    return json_string(text);
}

/* Whether it is text, less a character at its end that the cut has split. */
static bool trim_to_text(const uint8_t *data, size_t *length, bool is_cut)
{
    size_t kept = *length;
    while (is_cut && kept > 1 && *length - kept < 3 && (data[kept] & 0xc0) == 0x80)
        kept--;
    for (size_t i = 0; i < kept; i++)
        if (data[i] < '\t')
            return false;
    if (!pd_utf8_valid(data, kept))
        return false;
    *length = kept;
    return true;
}

static const char *image_type_of(const uint8_t *data, size_t length)
{
    if (length > 8 && memcmp(data, "\x89PNG\r\n\x1a\n", 8) == 0)
        return "image/png";
    return length > 3 && memcmp(data, "\xff\xd8\xff", 3) == 0 ? "image/jpeg" : NULL;
}

static json_t *conclude_reading(job *work)
{
    const struct reading *read = work->state;
    bool is_cut = read->length == read->room, wants_base64 = job_flag(work, "base64");
    size_t length = read->length - is_cut;
    const char *image_type = is_cut || wants_base64 ? NULL : image_type_of(read->data, length);
    if (image_type)
        return json_pack("{s:[{s:s, s:s, s:o}]}", "content", "type", "image", "mimeType",
                         image_type, "data", base64_of(read->data, length));
    bool is_text = !wants_base64 && trim_to_text(read->data, &length, is_cut);
    json_t *result =
        json_pack("{s:I, s:b, s:o}", "size", (json_int_t)read->size, "base64", !is_text, "content",
                  is_text ? pd_json_text(read->data, length) : base64_of(read->data, length));
    uint64_t end = job_number(work, "offset", 0) + length;
    if (is_cut)
        json_object_set_new(result, "next_offset", json_integer((json_int_t)end));
    return pd_mcp_structured_result(result);
}

static int read_file(job *work, pd_error *err)
{
    (void)err;
    struct reading *read = work->state = pd_arena_new(work->arena, struct reading);
    read->room = job_number(work, "length", USUAL_READ) + 1;
    read->data = pd_arena_alloc(work->arena, read->room);
    Paddock__V1__ReadFileRequest *request = job_new_request(work, &pd_method_read_file);
    request->path = pd_bytes_of(job_text(work, "path"));
    request->offset = job_number(work, "offset", 0);
    request->length = read->room;
    return job_call(work, &pd_method_read_file, request, receive_piece, conclude_reading);
}

static const parameter read_parameters[] = {
    SANDBOX_ID_PARAMETER,
    PATH_PARAMETER,
    {"offset", PARAMETER_NUMBER, "The byte to start at. Default: 0.", .max = MAX_OFFSET},
    {"length", PARAMETER_NUMBER, "At most this many bytes. Default: 65536.", .min = 1,
     .max = MAX_READ},
    {"base64", PARAMETER_FLAG, "Returns base64 even for text or a picture."},
    {0},
};

const tool read_file_tool = {
    "read_file",
    "Reads a file in a sandbox: as text, as a picture if it is a whole PNG or JPEG, or else as "
    "base64. If the result has next_offset, more follows.",
    TOOL_READS, read_parameters, read_file};

/* As base64(1) prints it. */
static char *without_line_ends(const char *text, pd_arena *arena)
{
    char *joined = pd_arena_alloc(arena, strlen(text) + 1), *end = joined;
    for (; *text; text++)
        if (*text != '\n' && *text != '\r')
            *end++ = *text;
    return joined;
}

static int content_of(const job *work, ProtobufCBinaryData *content, pd_error *err)
{
    const char *text = job_text(work, "content");
    *content = pd_bytes_of(text);
    if (job_flag(work, "base64") &&
        pd_base64_decode(without_line_ends(text, work->arena), work->arena, content, err) < 0)
        return pd_wrap(err, "content");
    if (content->len > MAX_WRITE)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "content has more than 2 MiB; write it in parts, and join them with cat");
    return 0;
}

static json_t *describe_written(job *work, const void *response)
{
    (void)work;
    return show_message(((const Paddock__V1__WriteFileResponse *)response)->file, "path size");
}

static int write_file(job *work, pd_error *err)
{
    Paddock__V1__WriteFileRequest *request = job_new_request(work, &pd_method_write_file);
    if (content_of(work, &request->data, err) < 0)
        return -1;
    request->target =
        pd_message_new(work->arena, &paddock__v1__write_file_request__target__descriptor);
    request->target->path = pd_bytes_of(job_text(work, "path"));
    request->target->mode = job_flag(work, "executable") ? 0755 : 0;
    request->last = true;
    return job_ask(work, &pd_method_write_file, request, describe_written);
}

static const parameter write_parameters[] = {
    SANDBOX_ID_PARAMETER,
    PATH_PARAMETER,
    {"content", PARAMETER_TEXT, "All that the file is to hold, up to 2 MiB.", true},
    {"base64", PARAMETER_FLAG, "The content is in base64."},
    {"executable", PARAMETER_FLAG, "Makes it a program."},
    {0},
};

const tool write_file_tool = {"write_file",
                              "Makes or replaces a file in a sandbox, and makes its folders.",
                              TOOL_DESTROYS, write_parameters, write_file};

struct listing {
    void *files[1000];
    size_t count;
    size_t bytes;
    bool is_cut;
};

static bool receive_entries(job *work, const void *response)
{
    const Paddock__V1__ListFilesResponse *batch = response;
    struct listing *list = work->state;
    for (size_t i = 0; i < batch->n_files && !list->is_cut; i++) {
        Paddock__V1__FileInfo file = PADDOCK__V1__FILE_INFO__INIT;
        file.path = batch->files[i]->path;
        file.type = batch->files[i]->type;
        file.size =
            file.type == PADDOCK__V1__FILE_TYPE__FILE_TYPE_REGULAR ? batch->files[i]->size : 0;
        file.link_target = batch->files[i]->link_target;
        list->bytes += protobuf_c_message_get_packed_size(&file.base);
        list->is_cut = list->count == PD_COUNT(list->files) || list->bytes > MAX_LISTING;
        if (!list->is_cut)
            list->files[list->count++] = pd_message_copy(work->arena, &file.base);
    }
    return !list->is_cut;
}

static json_t *conclude_listing(job *work)
{
    const struct listing *list = work->state;
    return pd_mcp_structured_result(json_pack(
        "{s:o, s:b}", "files", show_each(list->files, list->count), "truncated", list->is_cut));
}

static int list_files(job *work, pd_error *err)
{
    (void)err;
    work->state = pd_arena_new(work->arena, struct listing);
    Paddock__V1__ListFilesRequest *request = job_new_request(work, &pd_method_list_files);
    request->path = pd_bytes_of(job_text(work, "path"));
    request->depth = (uint32_t)job_number(work, "depth", 1);
    return job_call(work, &pd_method_list_files, request, receive_entries, conclude_listing);
}

static const parameter list_parameters[] = {
    SANDBOX_ID_PARAMETER,
    PATH_PARAMETER,
    {"depth", PARAMETER_NUMBER, "How many levels. Default: 1.", .min = 1, .max = 32},
    {0},
};

const tool list_files_tool = {"list_files", "Lists a folder in a sandbox, up to 1000 entries.",
                              TOOL_READS, list_parameters, list_files};
