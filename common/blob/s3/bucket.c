/* The blob `abcdef` is the object <prefix>/abcdef. */
#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/blob/backend.h"
#include "common/blob/s3/client.h"
#include "common/blob/s3/documents.h"

#define PREFIX_CHARACTERS PD_LETTERS_AND_DIGITS "-_./"
#define MAX_LISTING_SIZE (8 * PD_MIB)

enum { MAX_PREFIX = 256, MAX_LISTED = 1000 };

typedef struct bucket {
    pd_blobs blobs;
    pd_s3_client *client;
    char prefix[MAX_PREFIX + 2]; /* empty, or ended by a slash */
} bucket;

static bucket *bucket_of(pd_blobs *blobs)
{
    return PD_CONTAINER(blobs, bucket, blobs);
}

static int send_about(pd_blobs *blobs, const char *key, pd_s3_request request, pd_s3_reply *reply,
                      pd_error *err)
{
    pd_autofree char *target = pd_format("/%s%s", bucket_of(blobs)->prefix, key);
    request.target = target;
    return pd_s3_send(bucket_of(blobs)->client, &request, reply, err);
}

static int bucket_put(pd_blobs *blobs, const char *key, const void *data, size_t length,
                      pd_error *err)
{
    pd_autoreply pd_s3_reply reply = {0};
    pd_s3_request request = {"PUT", .body = length ? data : "", .body_length = length};
    return send_about(blobs, key, request, &reply, err);
}

static int bucket_get(pd_blobs *blobs, const char *key, uint64_t offset, size_t length, void *out,
                      pd_error *err)
{
    pd_autofree char *range = pd_format("%" PRIu64 "-%" PRIu64, offset, offset + length - 1);
    pd_autoreply pd_s3_reply reply = {0};
    pd_s3_request request = {"GET", .range = range, .max_reply = length};
    if (send_about(blobs, key, request, &reply, err) < 0)
        return -1;
    /* With any status but 206, the body is the whole object. */
    uint64_t start = reply.status == 206 ? 0 : offset;
    if (reply.body.length < start + length)
        return pd_fail(err, PD_OUT_OF_RANGE, "it is shorter than it should be");
    memcpy(out, reply.body.data + start, length);
    return 0;
}

static int bucket_remove(pd_blobs *blobs, const char *key, pd_error *err)
{
    pd_autoreply pd_s3_reply reply = {0};
    pd_error cause;
    if (send_about(blobs, key, (pd_s3_request){"DELETE"}, &reply, &cause) < 0 &&
        cause.code != PD_NOT_FOUND)
        return pd_fail_with(err, &cause);
    return 0;
}

static void add_parameter(pd_buffer *query, const char *name, const char *value)
{
    if (pd_text_empty(value))
        return;
    char *escaped = curl_easy_escape(NULL, value, 0);
    pd_assert(escaped);
    pd_buffer_printf(query, "%c%s=%s", query->length ? '&' : '?', name, escaped);
    curl_free(escaped);
}

/* Keys are asked for percent-encoded, because XML cannot hold every name that others may store. */
static void add_object(const bucket *self, const pd_s3_object *object, int64_t now_ms,
                       pd_blob_page *page)
{
    char *name = curl_easy_unescape(NULL, object->key, 0, NULL);
    const char *key = name ? pd_text_after(name, self->prefix) : NULL;
    if (key)
        pd_blob_page_add(page, key, object->size, now_ms - object->modified_ms);
    curl_free(name);
}

/* Adds what one request yields, and moves `token` on; it is NULL at the start and at the end. */
static int list_some(const bucket *self, const char *after, char **token, pd_blob_page *page,
                     pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer query = {0};
    size_t wanted = PD_MIN(page->capacity, MAX_LISTED);
    add_parameter(&query, "continuation-token", *token);
    add_parameter(&query, "delimiter", "/");
    add_parameter(&query, "encoding-type", "url");
    add_parameter(&query, "list-type", "2");
    add_parameter(&query, "max-keys", pd_arena_format(&arena, "%zu", wanted));
    add_parameter(&query, "prefix", self->prefix);
    if (*after && !*token)
        add_parameter(&query, "start-after", pd_arena_format(&arena, "%s%s", self->prefix, after));

    pd_s3_request request = {"GET", pd_buffer_text(&query), .max_reply = MAX_LISTING_SIZE};
    pd_autoreply pd_s3_reply reply = {0};
    pd_s3_listing listing;
    if (pd_s3_send(self->client, &request, &reply, err) < 0 ||
        pd_s3_parse_listing(&reply.body, &arena, &listing, err) < 0)
        return -1;
    if (*token && pd_text_equal(*token, listing.next_token))
        return pd_fail(err, PD_UNAVAILABLE, "S3's listing does not advance");
    for (size_t i = 0; i < listing.count; i++)
        add_object(self, &listing.objects[i], reply.server_time_ms, page);
    free(*token);
    *token = listing.next_token ? pd_strdup(listing.next_token) : NULL;
    return 0;
}

static int bucket_list(pd_blobs *blobs, const char *after, pd_blob_page *page, pd_error *err)
{
    pd_autofree char *token = NULL;
    do {
        if (list_some(bucket_of(blobs), after, &token, page, err) < 0)
            return -1;
    } while (token && page->count < page->capacity);
    return 0;
}

static void bucket_free(pd_blobs *blobs)
{
    pd_s3_client_free(bucket_of(blobs)->client);
    free(bucket_of(blobs));
}

static const pd_blob_backend backend = {
    .put = bucket_put,
    .get = bucket_get,
    .remove = bucket_remove,
    .list = bucket_list,
    .free = bucket_free,
};

/* It must pass through a URL unchanged: no escapes, and no parts such as "..". */
static int set_prefix(bucket *self, const char *given, pd_error *err)
{
    given += strspn(given, "/");
    size_t length = strlen(given);
    bool open_ended = length > 0 && given[length - 1] != '/';
    if (length > MAX_PREFIX || given[strspn(given, PREFIX_CHARACTERS)] || given[0] == '.' ||
        strstr(given, "/.") || strstr(given, "//"))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "storage.s3.prefix must be a path like paddock/snapshots, of up to %d "
                       "letters, digits and -_./",
                       MAX_PREFIX);
    pd_text_format(self->prefix, sizeof self->prefix, "%s%s", given, open_ended ? "/" : "");
    return 0;
}

pd_blobs *pd_blobs_open_s3(const pd_blob_settings *settings, pd_error *err)
{
    pd_autofree bucket *self = pd_new(bucket);
    self->blobs.backend = &backend;
    if (set_prefix(self, settings->prefix ? settings->prefix : "", err) < 0 ||
        !(self->client = pd_s3_client_new(settings, err)))
        return NULL;
    return &pd_take(self)->blobs;
}
