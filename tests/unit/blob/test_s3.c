/* What a sound S3 server never does, played by a scripted one. */
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/reason.h"
#include "common/blob/blob.h"
#include "common/blob/s3/credentials.h"
#include "tests/unit/scratch.h"

#define KEYS "aws_access_key_id=id\naws_secret_access_key=secret\n"
#define FAULT(code) "<Error><Code>" code "</Code><Message>Why.</Message></Error>"
#define LISTING(contents) "<ListBucketResult>" contents "</ListBucketResult>"
#define OBJECT(key)                                                                                \
    "<Contents><Key>" key "</Key><Size>7</Size>"                                                   \
    "<LastModified>2030-01-01T00:00:00.000Z</LastModified></Contents>"
#define MORE "<IsTruncated>true</IsTruncated><NextContinuationToken>a+b=</NextContinuationToken>"

enum { END, HANG_UP, STAY_SILENT };

struct reply {
    int status; /* or one of the above */
    const char *body;
};

struct server {
    void *scratch;
    pd_arena arena;
    int listener;
    pthread_t thread;
    const struct reply *_Atomic script;
    _Atomic int connection_count;
    pd_buffer requests; /* read it only between calls */
    pd_blob_settings settings;
    pd_blobs *blobs;
};

/* No test sends a body. */
static bool read_request(struct server *server, int fd)
{
    pd_autobuffer pd_buffer request = {0};
    for (char byte; !strstr(pd_buffer_text(&request), "\r\n\r\n");) {
        if (read(fd, &byte, 1) != 1)
            return false;
        pd_buffer_append(&request, &byte, 1);
    }
    pd_buffer_append(&server->requests, request.data, request.length);
    return true;
}

static void *serve(void *user)
{
    struct server *server = user;
    for (int fd; (fd = accept(server->listener, NULL, NULL)) >= 0; close(fd)) {
        server->connection_count++;
        while (read_request(server, fd) && server->script->status != END) {
            const struct reply *reply = server->script++;
            if (reply->status == HANG_UP)
                break;
            if (reply->status != STAY_SILENT)
                dprintf(fd,
                        "HTTP/1.1 %d X\r\nDate: Tue, 01 Jan 2030 00:01:00 GMT\r\n"
                        "Content-Length: %zu\r\n\r\n%s",
                        reply->status, strlen(reply->body), reply->body);
        }
    }
    return NULL;
}

static int setup(void **state)
{
    struct server *server = *state = pd_new(struct server);
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    server->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (scratch_setup(&server->scratch) < 0 ||
        bind(server->listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        getsockname(server->listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) ||
        listen(server->listener, 8) < 0)
        return -1;
    server->settings = (pd_blob_settings){
        .endpoint =
            pd_arena_format(&server->arena, "http://127.0.0.1:%d/", ntohs(address.sin_port)),
        .bucket = "bucket",
        .region = "here",
        .prefix = "/our/part",
        .credentials_file = scratch_write(server->scratch, "keys", KEYS, &server->arena),
        .timeout_ms = 60000,
    };
    server->blobs = pd_blobs_open(&server->settings, NULL);
    return server->blobs ? pthread_create(&server->thread, NULL, serve, server) : -1;
}

static int teardown(void **state)
{
    pd_autofree struct server *server = *state;
    pd_blobs_free(server->blobs);
    shutdown(server->listener, SHUT_RDWR);
    pthread_join(server->thread, NULL);
    close(server->listener);
    pd_buffer_done(&server->requests);
    pd_arena_done(&server->arena);
    return scratch_teardown(&server->scratch);
}

/* Reads two bytes from a server that must use up `script`. */
static pd_error get_with(struct server *server, const struct reply *script)
{
    char out[2];
    pd_error err = {0};
    server->script = script;
    if (pd_blob_get(server->blobs, "key", 0, sizeof out, out, &err) == 0)
        assert_memory_equal(out, "ok", sizeof out);
    assert_int_equal(server->script->status, END);
    return err;
}

#define GET_WITH(server, ...) get_with(server, (const struct reply[]){__VA_ARGS__, {END}})

static void each_refusal_gets_its_code_over_one_connection(void **state)
{
    static const struct {
        struct reply reply;
        pd_code code;
    } cases[] = {
        {{206, "ok"}, PD_OK},
        {{200, "ok, and the rest"}, PD_OK},
        {{404, FAULT("NoSuchKey")}, PD_NOT_FOUND},
        {{404, FAULT("NoSuchBucket")}, PD_FAILED_PRECONDITION},
        {{404, "<html>a proxy's page"}, PD_FAILED_PRECONDITION},
        {{301, FAULT("PermanentRedirect")}, PD_FAILED_PRECONDITION},
        {{403, FAULT("SignatureDoesNotMatch")}, PD_FAILED_PRECONDITION},
        {{403, FAULT("QuotaExceeded")}, PD_RESOURCE_EXHAUSTED},
        {{507, ""}, PD_RESOURCE_EXHAUSTED},
    };
    struct server *server = *state;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err = GET_WITH(server, cases[i].reply);
        assert_int_equal(err.code, cases[i].code);
        assert_int_equal(pd_error_is(&err, PD_REASON_STORE_FULL),
                         err.code == PD_RESOURCE_EXHAUSTED);
    }
    assert_contains(GET_WITH(server, {403, FAULT("AccessDenied")}).message,
                    "403 AccessDenied (Why.)");
    assert_contains(pd_buffer_text(&server->requests), "GET /bucket/our/part/key HTTP/1.1");
    assert_int_equal(server->connection_count, 1);
}

static void an_outage_is_tried_three_times(void **state)
{
    struct server *server = *state;
    assert_int_equal(GET_WITH(server, {HANG_UP}, {503, FAULT("SlowDown")}, {206, "ok"}).code,
                     PD_OK);
    assert_int_equal(GET_WITH(server, {500, ""}, {429, ""}, {502, ""}).code, PD_UNAVAILABLE);
    shutdown(server->listener, SHUT_RDWR);
    assert_int_equal(GET_WITH(server, {HANG_UP}).code, PD_UNAVAILABLE);
}

static void a_silent_server_is_given_up(void **state)
{
    struct server *server = *state;
    pd_blobs_free(server->blobs);
    server->settings.timeout_ms = 2000;
    server->blobs = pd_blobs_open(&server->settings, NULL);
    assert_int_equal(GET_WITH(server, {STAY_SILENT}, {206, "ok"}).code, PD_OK);
}

static void a_listing_follows_its_token_and_uses_the_servers_clock(void **state)
{
    struct server *server = *state;
    server->script = (const struct reply[]){
        {200, LISTING(OBJECT("our/part/Not+ours%01") MORE)},
        {200, LISTING(OBJECT("our%2Fpart%2Fkey"))},
        {200, "<html></html>"},
        {200, LISTING("<IsTruncated>true</IsTruncated>")},
        {200, LISTING("<Contents><Key>our/part/undated</Key></Contents>")},
        {200, LISTING(MORE)},
        {200, LISTING(MORE)},
        {END},
    };
    pd_blob_entry entry;
    size_t count;
    pd_error err;
    assert_ok(pd_blob_list(server->blobs, "", &entry, 1, &count, &err), &err);
    assert_int_equal(count, 1);
    assert_string_equal(entry.key, "key");
    assert_int_equal(entry.size, 7);
    assert_int_equal(entry.age_ms, 60000);
    assert_contains(pd_buffer_text(&server->requests), "/bucket?continuation-token=a%2Bb%3D&");
    while (server->script->status != END)
        assert_int_equal(pd_blob_list(server->blobs, "", &entry, 1, &count, NULL), -1);
}

static void credentials_are_read_as_people_save_them_and_may_change(void **state)
{
    struct server *server = *state;
    scratch_write(server->scratch, "keys",
                  "\xef\xbb\xbf[default]\r\n# renewed\r\n\r\naws_access_key_id = renewed \r\n"
                  "export AWS_SECRET_ACCESS_KEY='a/b+c='\r\nAWS_SESSION_TOKEN=\"token\"",
                  &server->arena);
    GET_WITH(server, {206, "ok"});
    assert_contains(pd_buffer_text(&server->requests), "Credential=renewed/");
    assert_contains(pd_buffer_text(&server->requests), "x-amz-security-token: token\r\n");
    pd_s3_credentials read;
    assert_int_equal(
        pd_s3_credentials_read(server->settings.credentials_file, &server->arena, &read, NULL), 0);
    assert_string_equal(read.secret, "a/b+c=");
}

static void bad_settings_are_named(void **state)
{
#define AT(member) offsetof(pd_blob_settings, member)
    struct server *server = *state;
    const struct {
        size_t offset;
        const char *value, *complaint;
    } cases[] = {
        {AT(folder), server->scratch, "not both"},
        {AT(endpoint), NULL, "set either"},
        {AT(endpoint), "127.0.0.1", "storage.s3.endpoint"},
        {AT(endpoint), "http://id:secret@127.0.0.1", "storage.s3.endpoint"},
        {AT(endpoint), "http://127.0.0.1/bucket", "storage.s3.endpoint"},
        {AT(bucket), NULL, "storage.s3.bucket"},
        {AT(bucket), "a/b", "storage.s3.bucket"},
        {AT(region), "a:b", "storage.s3.region"},
        {AT(prefix), "a/../b", "storage.s3.prefix"},
        {AT(prefix), "a b", "storage.s3.prefix"},
        {AT(ca_file), "/nonexistent", "storage.s3.ca_file"},
        {AT(credentials_file), NULL, "storage.s3.credentials_file"},
        {AT(credentials_file), "/nonexistent", "storage.s3.credentials_file"},
        {AT(credentials_file), "/dev/null", "must have the lines"},
        {AT(credentials_file), scratch_write(server->scratch, "two", KEYS KEYS, &server->arena),
         "only one profile"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_blob_settings settings = server->settings;
        memcpy((char *)&settings + cases[i].offset, &cases[i].value, sizeof cases[i].value);
        pd_error err;
        assert_null(pd_blobs_open(&settings, &err));
        assert_contains(err.message, cases[i].complaint);
    }
}

#define server_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(each_refusal_gets_its_code_over_one_connection),
        server_test(an_outage_is_tried_three_times),
        server_test(a_silent_server_is_given_up),
        server_test(a_listing_follows_its_token_and_uses_the_servers_clock),
        server_test(credentials_are_read_as_people_save_them_and_may_change),
        server_test(bad_settings_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
