#include "common/blob/blob.h"

#include <string.h>

#include "common/base/metrics.h"
#include "common/base/text.h"
#include "common/blob/backend.h"

#define AT(member) offsetof(pd_blob_settings, member)

const pd_option pd_blob_options[] = {
    {"storage.folder", PD_OPTION_TEXT, AT(folder), .help = "The folder that holds the data."},
    {"storage.s3.endpoint", PD_OPTION_TEXT, AT(endpoint),
     .help = "Instead of a folder: the S3 server, as https://HOST[:PORT]."},
    {"storage.s3.bucket", PD_OPTION_TEXT, AT(bucket), .help = "A bucket that exists."},
    {"storage.s3.region", PD_OPTION_TEXT, AT(region), .help = "The bucket's region.",
     .fallback = "us-east-1"},
    {"storage.s3.prefix", PD_OPTION_TEXT, AT(prefix),
     .help = "A folder in the bucket that nothing else uses."},
    {"storage.s3.credentials_file", PD_OPTION_TEXT, AT(credentials_file),
     .help = "A file that sets aws_access_key_id and aws_secret_access_key."},
    {"storage.s3.ca_file", PD_OPTION_TEXT, AT(ca_file),
     .help = "The CA of the server's certificate, if the system does not trust it."},
    {"storage.s3.timeout", PD_OPTION_DURATION, AT(timeout_ms),
     .help = "How long a request may make no progress.", .fallback = "10s", .min = 1000},
    {0},
};

static pd_metric requests = {"paddock_storage_requests_total",
                             PD_COUNTER,
                             "Requests to the folder or the bucket.",
                             {"operation", "outcome"}};

/* Returns `result`. */
static int tally(const char *operation, int result)
{
    pd_metric_add(&requests, PD_LABELS(operation, result < 0 ? "failed" : "ok"), 1);
    return result;
}

static void start_tally(void)
{
    static const char *const operations[] = {"put", "get", "delete", "list"};
    for (size_t i = 0; i < PD_COUNT(operations); i++)
        pd_metric_add(&requests, PD_LABELS(operations[i], "failed"), 0);
}

pd_blobs *pd_blobs_open(const pd_blob_settings *settings, pd_error *err)
{
    if (!settings->folder == !settings->endpoint) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "",
                     "set either storage.folder or storage.s3.endpoint, and not both");
        return NULL;
    }
    start_tally();
    return settings->folder ? pd_blobs_open_folder(settings->folder, err)
                            : pd_blobs_open_s3(settings, err);
}

void pd_blobs_free(pd_blobs *blobs)
{
    if (blobs)
        blobs->backend->free(blobs);
}

static bool is_key(const char *text)
{
    return pd_text_is_name(text, PD_BLOB_MAX_KEY) && strlen(text) >= 2;
}

static int check_key(const char *key, pd_error *err)
{
    if (!is_key(key))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%.120s' is not a blob's key", key);
    return 0;
}

int pd_blob_put(pd_blobs *blobs, const char *key, const void *data, size_t length, pd_error *err)
{
    if (check_key(key, err) < 0 ||
        tally("put", blobs->backend->put(blobs, key, data, length, err)) < 0)
        return pd_wrap(err, "cannot store the blob %.120s", key);
    return 0;
}

int pd_blob_get(pd_blobs *blobs, const char *key, uint64_t offset, size_t length, void *out,
                pd_error *err)
{
    pd_assert(length > 0);
    if (check_key(key, err) < 0 ||
        tally("get", blobs->backend->get(blobs, key, offset, length, out, err)) < 0)
        return pd_wrap(err, "cannot read the blob %.120s", key);
    return 0;
}

int pd_blob_delete(pd_blobs *blobs, const char *key, pd_error *err)
{
    if (check_key(key, err) < 0 || tally("delete", blobs->backend->remove(blobs, key, err)) < 0)
        return pd_wrap(err, "cannot delete the blob %.120s", key);
    return 0;
}

int pd_blob_list(pd_blobs *blobs, const char *after, pd_blob_entry *entries, size_t capacity,
                 size_t *count, pd_error *err)
{
    pd_blob_page page = {.entries = entries, .capacity = capacity};
    if ((*after && check_key(after, err) < 0) ||
        tally("list", blobs->backend->list(blobs, after, &page, err)) < 0)
        return pd_wrap(err, "cannot list the blobs");
    *count = page.count;
    return 0;
}

void pd_blob_page_add(pd_blob_page *page, const char *name, uint64_t size, int64_t age_ms)
{
    if (page->count == page->capacity || !is_key(name))
        return;
    pd_blob_entry *entry = &page->entries[page->count++];
    *entry = (pd_blob_entry){.size = size, .age_ms = PD_MAX(age_ms, 0)};
    pd_text_copy(entry->key, sizeof entry->key, name);
}
