#include "common/blob/s3/documents.h"

#include <expat.h>
#include <string.h>
#include <time.h>

#include "common/base/text.h"

/* Runs at the end of each element. `path` is like "/Error/Code". */
typedef void element_visitor(void *user, const char *path, const char *text);

struct walk {
    pd_buffer path;
    pd_buffer text;
    element_visitor *visit;
    void *user;
};

static void on_start(void *user, const char *name, const char **attributes)
{
    (void)attributes;
    struct walk *walk = user;
    pd_buffer_printf(&walk->path, "/%s", name);
    pd_buffer_truncate(&walk->text, 0);
}

static void on_text(void *user, const char *text, int length)
{
    pd_buffer_append(&((struct walk *)user)->text, text, (size_t)length);
}

static void on_end(void *user, const char *name)
{
    struct walk *walk = user;
    walk->visit(walk->user, pd_buffer_text(&walk->path), pd_buffer_text(&walk->text));
    pd_buffer_truncate(&walk->path, walk->path.length - strlen(name) - 1);
}

/* Returns whether the document is well-formed. */
static bool walk_document(const pd_buffer *body, element_visitor *visit, void *user)
{
    struct walk walk = {.visit = visit, .user = user};
    XML_Parser parser = XML_ParserCreate(NULL);
    pd_assert(parser);
    XML_SetUserData(parser, &walk);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    enum XML_Status status = XML_Parse(parser, (const char *)body->data, (int)body->length, true);
    XML_ParserFree(parser);
    pd_buffer_done(&walk.path);
    pd_buffer_done(&walk.text);
    return status == XML_STATUS_OK;
}

struct fault_reader {
    pd_arena *arena;
    pd_s3_fault fault;
};

static void visit_fault(void *user, const char *path, const char *text)
{
    struct fault_reader *reader = user;
    if (pd_text_equal(path, "/Error/Code"))
        reader->fault.code = pd_arena_strdup(reader->arena, text);
    else if (pd_text_equal(path, "/Error/Message"))
        reader->fault.message = pd_arena_strdup(reader->arena, text);
}

pd_s3_fault pd_s3_parse_fault(const pd_buffer *body, pd_arena *arena)
{
    struct fault_reader reader = {arena, {"", ""}};
    walk_document(body, visit_fault, &reader);
    return reader.fault;
}

struct listing_reader {
    pd_arena *arena;
    pd_buffer objects;
    pd_s3_object object;
    bool has_size, has_time;
    const char *token;
    bool truncated;
    bool complete;
    bool malformed;
};

static bool parse_time(const char *text, int64_t *milliseconds)
{
    struct tm parts = {0};
    if (!strptime(text, "%Y-%m-%dT%H:%M:%S", &parts))
        return false;
    *milliseconds = timegm(&parts) * 1000;
    return true;
}

static void visit_object(struct listing_reader *reader, const char *path, const char *text)
{
    pd_s3_object *object = &reader->object;
    if (pd_text_equal(path, "/Key")) {
        object->key = pd_arena_strdup(reader->arena, text);
    } else if (pd_text_equal(path, "/Size")) {
        reader->has_size = pd_parse_unsigned(text, UINT64_MAX, &object->size, NULL) == 0;
    } else if (pd_text_equal(path, "/LastModified")) {
        reader->has_time = parse_time(text, &object->modified_ms);
    } else if (*path == '\0') {
        reader->malformed |= !object->key || !reader->has_size || !reader->has_time;
        pd_buffer_append(&reader->objects, object, sizeof *object);
        object->key = NULL;
        reader->has_size = reader->has_time = false;
    }
}

static void visit_listing(void *user, const char *path, const char *text)
{
    struct listing_reader *reader = user;
    const char *in_object = pd_text_after(path, "/ListBucketResult/Contents");
    if (in_object)
        visit_object(reader, in_object, text);
    else if (pd_text_equal(path, "/ListBucketResult/IsTruncated"))
        reader->truncated = pd_text_equal(text, "true");
    else if (pd_text_equal(path, "/ListBucketResult/NextContinuationToken"))
        reader->token = pd_arena_strdup(reader->arena, text);
    else if (pd_text_equal(path, "/ListBucketResult"))
        reader->complete = true;
}

int pd_s3_parse_listing(const pd_buffer *body, pd_arena *arena, pd_s3_listing *listing,
                        pd_error *err)
{
    struct listing_reader reader = {.arena = arena};
    bool well_formed = walk_document(body, visit_listing, &reader);
    pd_autobuffer pd_buffer objects = pd_buffer_take(&reader.objects);
    if (!well_formed || !reader.complete || reader.malformed ||
        (reader.truncated && pd_text_empty(reader.token)))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the server's answer is not an S3 listing; check storage.s3.endpoint");
    *listing = (pd_s3_listing){
        .objects = (const void *)pd_arena_copy(arena, pd_buffer_text(&objects), objects.length),
        .count = objects.length / sizeof(pd_s3_object),
        .next_token = reader.truncated ? reader.token : NULL,
    };
    return 0;
}
