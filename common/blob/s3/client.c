#include "common/blob/s3/client.h"

#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/random.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/base/user_text.h"
#include "common/blob/s3/credentials.h"
#include "common/blob/s3/documents.h"

enum {
    ATTEMPTS = 3,
    FIRST_PAUSE_MS = 200,
    MAX_IDLE_HANDLES = 64,
    /* A transfer that is slower than this for the timeout counts as making no progress. */
    MIN_BYTES_PER_SECOND = 1024,
    MAX_FAULT_SIZE = 64 * 1024,
};

struct pd_s3_client {
    pd_arena arena;
    const char *bucket_url;
    const char *signer; /* for CURLOPT_AWS_SIGV4 */
    const char *credentials_file;
    const char *ca_file;
    long timeout_ms;
    pd_monitor monitor;
    CURL *idle[MAX_IDLE_HANDLES]; /* each keeps its connection */
    size_t idle_count;
};

typedef struct curl_slist header_list;
PD_DEFINE_CLEANUP(header_list, curl_slist_free_all)

static bool consists_of(const char *text, const char *punctuation)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr(punctuation, *at))
            return false;
    return *text != '\0';
}

/* The endpoint without a final slash, or NULL if it is more or less than a scheme and a host. */
static const char *origin_of(const char *endpoint, pd_arena *arena)
{
    char *origin = pd_arena_strdup(arena, endpoint);
    size_t length = strlen(origin);
    if (length > 0 && origin[length - 1] == '/')
        origin[length - 1] = '\0';
    const char *host = pd_text_after(origin, "https://");
    host = host ? host : pd_text_after(origin, "http://");
    return host && consists_of(host, "-_.:[]") ? origin : NULL;
}

static int configure(pd_s3_client *client, const pd_blob_settings *settings, pd_error *err)
{
    pd_arena *arena = &client->arena;
    const char *origin = origin_of(settings->endpoint, arena);
    if (!origin)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "storage.s3.endpoint must be https://HOST[:PORT] or http://HOST[:PORT], "
                       "without a bucket or credentials");
    if (!settings->bucket || !consists_of(settings->bucket, "-_.") || *settings->bucket == '.')
        return pd_fail(err, PD_INVALID_ARGUMENT, "storage.s3.bucket must be a bucket's name");
    if (!settings->region || !consists_of(settings->region, "-_"))
        return pd_fail(err, PD_INVALID_ARGUMENT, "storage.s3.region must be a name like us-east-1");
    if (!settings->credentials_file)
        return pd_fail(err, PD_INVALID_ARGUMENT, "storage.s3.credentials_file is required");
    if (settings->ca_file && access(settings->ca_file, R_OK) < 0)
        return pd_fail_errno(err, errno, "cannot read storage.s3.ca_file, %s", settings->ca_file);
    if (settings->ca_file && pd_refuse_utf16(settings->ca_file, err) < 0)
        return pd_wrap(err, "storage.s3.ca_file");
    client->bucket_url = pd_arena_format(arena, "%s/%s", origin, settings->bucket);
    client->signer = pd_arena_format(arena, "aws:amz:%s:s3", settings->region);
    client->credentials_file = pd_arena_strdup(arena, settings->credentials_file);
    client->ca_file = settings->ca_file ? pd_arena_strdup(arena, settings->ca_file) : NULL;
    client->timeout_ms = settings->timeout_ms;
    return pd_s3_credentials_read(client->credentials_file, arena, &(pd_s3_credentials){0}, err);
}

pd_s3_client *pd_s3_client_new(const pd_blob_settings *settings, pd_error *err)
{
    pd_assert(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    pd_s3_client *client = pd_new(pd_s3_client);
    pd_monitor_init(&client->monitor);
    if (configure(client, settings, err) == 0)
        return client;
    pd_s3_client_free(client);
    return NULL;
}

void pd_s3_client_free(pd_s3_client *client)
{
    for (size_t i = 0; i < client->idle_count; i++)
        curl_easy_cleanup(client->idle[i]);
    pd_monitor_done(&client->monitor);
    pd_arena_done(&client->arena);
    free(client);
    curl_global_cleanup();
}

void pd_s3_reply_done(pd_s3_reply *reply)
{
    pd_buffer_done(&reply->body);
}

static CURL *borrow_handle(pd_s3_client *client)
{
    PD_LOCK(&client->monitor);
    CURL *handle = client->idle_count ? client->idle[--client->idle_count] : curl_easy_init();
    pd_assert(handle);
    return handle;
}

static void return_handle(pd_s3_client *client, CURL *handle)
{
    curl_easy_reset(handle);
    PD_LOCK(&client->monitor);
    if (client->idle_count < MAX_IDLE_HANDLES)
        client->idle[client->idle_count++] = handle;
    else
        curl_easy_cleanup(handle);
}

static void set_connection(const pd_s3_client *client, CURL *handle,
                           const pd_s3_credentials *credentials)
{
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_PROXY, "");
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)(256 * PD_KIB));
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, client->timeout_ms);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, client->timeout_ms / 1000);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, (long)MIN_BYTES_PER_SECOND);
    if (client->ca_file)
        curl_easy_setopt(handle, CURLOPT_CAINFO, client->ca_file);
    curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, client->signer);
    curl_easy_setopt(handle, CURLOPT_USERNAME, credentials->key_id);
    curl_easy_setopt(handle, CURLOPT_PASSWORD, credentials->secret);
}

static void add_header(header_list **headers, const char *name, const char *value)
{
    pd_autofree char *line = pd_format("%s: %s", name, value);
    *headers = curl_slist_append(*headers, line);
    pd_assert(*headers);
}

/* The server checks the body against its hash, so a blob cannot arrive changed. */
static header_list *headers_for(const pd_s3_request *request, const pd_s3_credentials *credentials)
{
    uint8_t hash[SHA256_DIGEST_LENGTH];
    char hex[2 * sizeof hash + 1];
    SHA256(request->body, request->body_length, hash);
    pd_hex_encode(hex, hash, sizeof hash);
    header_list *headers = NULL;
    add_header(&headers, "x-amz-content-sha256", hex);
    if (request->body)
        add_header(&headers, "content-type", "application/octet-stream");
    if (credentials->session_token)
        add_header(&headers, "x-amz-security-token", credentials->session_token);
    return headers;
}

struct sink {
    pd_buffer *body;
    size_t limit;
};

static size_t receive(char *data, size_t size, size_t count, void *user)
{
    const struct sink *sink = user;
    if (sink->body->length + size * count > sink->limit)
        return CURL_WRITEFUNC_ERROR;
    pd_buffer_append(sink->body, data, size * count);
    return size * count;
}

static void set_request(const pd_s3_client *client, CURL *handle, const pd_s3_request *request)
{
    pd_autofree char *url = pd_format("%s%s", client->bucket_url, request->target);
    curl_easy_setopt(handle, CURLOPT_URL, url);
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(handle, CURLOPT_RANGE, request->range);
    if (request->body) {
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_length);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request->body);
    }
}

static int64_t server_time_ms(CURL *handle)
{
    struct curl_header *date;
    bool dated = curl_easy_header(handle, "date", 0, CURLH_HEADER, -1, &date) == CURLHE_OK;
    time_t seconds = dated ? curl_getdate(date->value, NULL) : -1;
    return seconds < 0 ? pd_wall_ms() : seconds * 1000;
}

static int transport_failed(CURLcode result, const char *details, pd_error *err)
{
    const char *cause = *details ? details : curl_easy_strerror(result);
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "S3's certificate is not trusted (%s); check storage.s3.ca_file", cause);
    if (result == CURLE_WRITE_ERROR)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the server sent more than was asked for; check storage.s3.endpoint");
    return pd_fail(err, PD_UNAVAILABLE, "cannot reach S3: %s", cause);
}

/* What an HTTP status and S3's error code, which may be empty, come to. */
static pd_code classify(long status, const char *code)
{
    if (status >= 200 && status < 300)
        return PD_OK;
    if (status == 404 && pd_text_equal(code, "NoSuchKey"))
        return PD_NOT_FOUND;
    if (status == 416)
        return PD_OUT_OF_RANGE;
    /* S3 itself is never full, so each other server has words of its own for that. */
    if (status == 507 || strstr(code, "QuotaExceeded") || strstr(code, "StorageFull"))
        return PD_RESOURCE_EXHAUSTED;
    if (status >= 500 || status == 408 || status == 429 || pd_text_equal(code, "RequestTimeout"))
        return PD_UNAVAILABLE;
    return PD_FAILED_PRECONDITION;
}

static int check_status(const pd_s3_reply *reply, pd_error *err)
{
    if (classify(reply->status, "") == PD_OK)
        return 0;
    pd_autoarena pd_arena arena = {0};
    pd_s3_fault fault = pd_s3_parse_fault(&reply->body, &arena);
    pd_code code = classify(reply->status, fault.code);
    const char *answer = pd_arena_format(&arena, "%ld %.60s (%.300s)", reply->status, fault.code,
                                         *fault.message ? fault.message : "no explanation");
    if (code == PD_RESOURCE_EXHAUSTED)
        return pd_fail_reason(err, code, PD_REASON_STORE_FULL,
                              "the bucket is full: %s; add space or delete snapshots", answer);
    return pd_fail(err, code, "S3 answered %s%s", answer,
                   code == PD_FAILED_PRECONDITION ? "; check the settings storage.s3.*" : "");
}

/* The credentials are read each time, so that they can be renewed without a restart. */
static int attempt(pd_s3_client *client, const pd_s3_request *request, pd_s3_reply *reply,
                   pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_s3_credentials credentials;
    if (pd_s3_credentials_read(client->credentials_file, &arena, &credentials, err) < 0)
        return -1;
    pd_auto(header_list) header_list *headers = headers_for(request, &credentials);
    struct sink sink = {&reply->body, PD_MAX(request->max_reply, MAX_FAULT_SIZE)};
    char details[CURL_ERROR_SIZE] = "";
    pd_buffer_truncate(&reply->body, 0);

    CURL *handle = borrow_handle(client);
    set_connection(client, handle, &credentials);
    set_request(client, handle, request);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, &sink);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, details);
    CURLcode result = curl_easy_perform(handle);
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &reply->status);
    reply->server_time_ms = server_time_ms(handle);
    return_handle(client, handle);
    return result == CURLE_OK ? check_status(reply, err) : transport_failed(result, details, err);
}

/* The pause is random, so that threads which failed together do not come back together. */
static void pause_after(int attempts)
{
    uint16_t chance;
    pd_random_bytes(&chance, sizeof chance);
    int longest_ms = FIRST_PAUSE_MS << (attempts - 1);
    pd_sleep_ms(longest_ms - chance % (longest_ms / 2));
}

int pd_s3_send(pd_s3_client *client, const pd_s3_request *request, pd_s3_reply *reply,
               pd_error *err)
{
    pd_error cause;
    for (int attempts = 1; attempt(client, request, reply, &cause) < 0; attempts++) {
        if (cause.code != PD_UNAVAILABLE || attempts == ATTEMPTS)
            return pd_fail_with(err, &cause);
        pause_after(attempts);
    }
    return 0;
}
