/* The expected signatures are those of the examples in Amazon S3's API reference, and of AWS's
 * SigV4 test suite. */
#include "services/egress-gateway/credentials/aws/body.h"
#include "services/egress-gateway/credentials/aws/canonical.h"
#include "services/egress-gateway/credentials/fields.h"
#include "tests/unit/credentials/stage.h"

#define KEY "paddock.aws.placeholder"
#define EMPTY_HASH "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define ZEROS "0000000000000000000000000000000000000000000000000000000000000000"
#define SIGNED(service, headers)                                                                   \
    "authorization: AWS4-HMAC-SHA256 Credential=" KEY "/19990101/us-east-1/" service               \
    "/aws4_request,SignedHeaders=" headers ", Signature=" ZEROS "\n"
#define PAYLOAD "x-amz-content-sha256: "
#define STREAMING PAYLOAD "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
#define BUCKET "https://examplebucket.s3.amazonaws.com"

static const aws_key s3_key = {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
                               ""};
static const aws_key suite_key = {"AKIDEXAMPLE", "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", ""};
enum { S3_TIME = 1369353600, SUITE_TIME = 1440938160 };

/* Nothing is sent: the hosts' names are only text that the signatures cover. */
static sigv4_chain sign(trip *made, const aws_key *key, time_t now)
{
    sigv4_claim claim;
    sigv4_chain chain;
    pd_error err;
    assert_ok(sigv4_read(&made->request, &claim, &err), &err);
    sigv4_sign(&made->request, &claim, key, now, &chain);
    return chain;
}

static void the_examples_of_s3_come_out(void **state)
{
    static const char *const cases[][4] = {
        {"GET", BUCKET "/test.txt",
         SIGNED("s3", "host;range") "range: bytes=0-9\n" PAYLOAD EMPTY_HASH,
         "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"},
        {"PUT", BUCKET "/test$file.text",
         SIGNED(
             "s3",
             "date;expect;host") "date: Fri, 24 May 2013 00:00:00 GMT\nx-amz-storage-class: "
                                 "REDUCED_REDUNDANCY\n" PAYLOAD
                                 "44ce7dd67c959e0d3524ffac1771dfbba87d2b6b4b4e99e42034a8b803f8b072",
         "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd"},
        {"GET", BUCKET "/?lifecycle",
         SIGNED("s3", "host") "x-amz-security-token: mine\n" PAYLOAD EMPTY_HASH,
         "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"},
        {"GET", BUCKET "/?prefix=J&max-keys=2",
         SIGNED("s3", "host") "x-amz-date: 19990101T000000Z\n" PAYLOAD EMPTY_HASH,
         "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"},
        {"GET",
         BUCKET "/test.txt?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=" KEY
                "%2F19990101%2Fus-east-1%2Fs3%2Faws4_request&X-Amz-Expires=86400&X-Amz-"
                "SignedHeaders=host&X-Amz-Signature=0",
         "", "aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        trip *made = trip_new(*state, cases[i][0], cases[i][1], cases[i][2]);
        sign(made, &s3_key, S3_TIME);
        const char *header = pd_http_find(made->request.headers, "authorization");
        assert_contains(header ? header : made->request.query, cases[i][3]);
        assert_contains(header ? header : made->request.query, "Credential=AKIAIOSFODNN7EXAMPLE");
    }
}

static void the_examples_of_other_services_come_out(void **state)
{
    static const char *const cases[][3] = {
        {"/", "", "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"},
        {"/example1/example2/../..", "",
         "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"},
        {"//example//", "", "9a624bd73a37c9a373b5312afbebe7a714a789de108f0bdfe846570885f57e84"},
        {"/?Param2=value2&Param1=value1", "",
         "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500"},
        {"/?Param1=value2&Param1=Value1", "",
         "eedbc4e291e521cf13422ffca22be7d2eb8146eecf653089df300a15b2382bd1"},
        {"/", "my-header1: value2\nmy-header1: value2\nmy-header1: value1",
         "c9d5ea9f3f72853aea855b47ea873832890dbdd183b4468f858259531a5138ea"},
        {"/", "my-header1: value1\nmy-header2: \"a   b   c\"",
         "acc3ed3afb60bb290fc8d2dd0098b9911fcaa05412b367055dee359757a9c736"},
    };
    stage *self = *state;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        trip *made = trip_new(
            self, "GET",
            pd_arena_format(&self->arena, "https://example.amazonaws.com%s", cases[i][0]),
            pd_arena_format(&self->arena, SIGNED("service", "host;my-header1;my-header2") "%s",
                            cases[i][1]));
        assert_string_equal(sign(made, &suite_key, SUITE_TIME).signature, cases[i][2]);
    }
    pd_autobuffer pd_buffer paths = {0};
    canonical_path("/a%3Ab//c", "bedrock", &self->arena, &paths);
    canonical_path("/a%3ab//c", "s3", &self->arena, &paths);
    assert_string_equal(pd_buffer_text(&paths), "/a%253Ab/c/a%3Ab//c");
}

static void send_piece(trip *made, const void *data, size_t length)
{
    pd_buffer piece = {0};
    pd_buffer_append(&piece, data, length);
    pd_stream_send_bytes(made->guest, &piece);
}

static pd_stream_event drain(stage *self, pd_stream *body, pd_buffer *out)
{
    pd_autobuffer pd_buffer piece = {0};
    pd_stream_event event;
    do {
        stage_wait(self, 0);
        if ((event = pd_stream_receive_bytes(body, &piece)) == PD_STREAM_MESSAGE)
            pd_buffer_append(out, piece.data, piece.length);
    } while (event == PD_STREAM_MESSAGE);
    return event;
}

static char *chunked_body(stage *self, const char *const signatures[4])
{
    char *letters = memset(pd_arena_alloc(&self->arena, 65537), 'a', 65536);
    char *trailer =
        signatures[3]
            ? pd_arena_format(&self->arena,
                              "x-amz-checksum-crc32c:sOO8/Q==\r\nx-amz-trailer-signature:%s\r\n",
                              signatures[3])
            : "";
    return pd_arena_format(&self->arena,
                           "10000;chunk-signature=%s\r\n%s\r\n400;chunk-signature=%s\r\n%."
                           "1024s\r\n0;chunk-signature=%s\r\n%s\r\n",
                           signatures[0], letters, signatures[1], letters, signatures[2], trailer);
}

static void expect_chunks(stage *self, const char *headers, const char *seed,
                          const char *const signatures[4])
{
    const char *given =
        chunked_body(self, (const char *[]){ZEROS, ZEROS, ZEROS, signatures[3] ? ZEROS : NULL});
    size_t length = strlen(given);
    for (size_t cut = 0; cut <= length; cut = cut == 100 ? 65600 : cut == 65720 ? 66720 : cut + 1) {
        trip *made = trip_new(self, "PUT", "https://s3.amazonaws.com/examplebucket/chunkObject.txt",
                              headers);
        trip_give_body(self, made, (int64_t)length);
        sigv4_chain chain = sign(made, &s3_key, S3_TIME);
        assert_string_equal(chain.signature, seed);
        size_t held = 0;
        aws_body *body = aws_body_sign_chunks(made->first_body, &chain, signatures[3], &held);
        made->request.body = aws_body_open(body);
        pd_autobuffer pd_buffer out = {0};
        send_piece(made, given, cut);
        assert_int_equal(drain(self, made->request.body, &out), PD_STREAM_WAIT);
        send_piece(made, given + cut, length - cut);
        pd_stream_end(made->guest);
        assert_int_equal(drain(self, made->request.body, &out), PD_STREAM_END);
        assert_true(strcmp(pd_buffer_text(&out), chunked_body(self, signatures)) == 0);
        assert_int_equal(held, 0);
        trip_end(made);
        aws_body_free(body);
    }
}

#define CHUNKED                                                                                    \
    "content-encoding: aws-chunked\nx-amz-decoded-content-length: 66560\n"                         \
    "x-amz-storage-class: REDUCED_REDUNDANCY\n"

static void the_examples_of_signed_chunks_come_out(void **state)
{
    expect_chunks(
        *state, SIGNED("s3", "content-encoding;content-length") CHUNKED STREAMING,
        "4f232c4386841ef735655705268965c44a0e4690baa4adea153f7db9fa80a0a9",
        (const char *[]){"ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648",
                         "0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497",
                         "b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9", NULL});
    expect_chunks(
        *state,
        SIGNED("s3", "content-encoding") CHUNKED "x-amz-trailer: x-amz-checksum-crc32c\n" STREAMING
                                                 "-TRAILER",
        "106e2a8a18243abcf37539882f36619c00e2dfc72633413f02d3b74544bfeb8e",
        (const char *[]){"b474d8862b1487a5145d686f57f013e54db672cee1c953b3010fb58501ef5aa2",
                         "1c1344b170168f8e65b41376b44b20fe354e373826ccbbe2c1d40a8cae51e5c7",
                         "2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992",
                         "d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435"});
}

static trip *upload(stage *self, const char *headers, int64_t length)
{
    stage_secrets(
        self, "{'secret': {'name': 'aws', 'binding': {'hosts': ['a.test']}}, 'value': {'aws': "
              "{'accessKeyId': 'KEYID', 'secretAccessKey': 'secret', 'sessionToken': 'session'}}}");
    stage_policy(self, "{'secrets': ['aws']}");
    trip *made = trip_new(self, "POST", "https://a.test/", headers);
    trip_give_body(self, made, length);
    return trip_start(self, made);
}

static void a_body_with_a_stated_hash_streams_untouched(void **state)
{
    static const char *const headers[] = {
        SIGNED("s3", "host") PAYLOAD "UNSIGNED-PAYLOAD", SIGNED("s3", "host") PAYLOAD ZEROS,
        SIGNED("s3", "host") PAYLOAD "STREAMING-UNSIGNED-PAYLOAD-TRAILER"};
    for (size_t i = 0; i < PD_COUNT(headers); i++) {
        trip *made = upload(*state, headers[i], INT64_C(1) << 32);
        assert_contains(sent_header(made, "authorization"), "Credential=KEYID/");
        assert_contains(sent_header(made, "authorization"), ";x-amz-security-token,");
        assert_string_equal(sent_header(made, "x-amz-security-token"), "session");
        assert_string_equal(loan_names(made->borrowed)[0], "aws");
        assert_ptr_equal(made->request.body, made->first_body);
    }
}

static void a_body_without_one_is_hashed_first(void **state)
{
    stage *self = *state;
    trip *made = upload(self, SIGNED("sts", "host"), -1);
    send_piece(made, "Param1=", 7);
    stage_wait(self, 3000);
    assert_false(made->ready);
    send_piece(made, "value1", 6);
    pd_stream_end(made->guest);
    stage_wait(self, 0);
    assert_int_equal(made->request.content_length, 13);
    pd_autobuffer pd_buffer out = {0};
    assert_int_equal(drain(self, made->request.body, &out), PD_STREAM_END);
    assert_string_equal(pd_buffer_text(&out), "Param1=value1");

    struct tm utc = {0};
    assert_non_null(strptime(sent_header(made, "x-amz-date"), "%Y%m%dT%H%M%SZ", &utc));
    sigv4_claim claim = {.region = "us-east-1",
                         .service = "sts",
                         .signed_headers = "host",
                         .payload_hash =
                             "9095672bbd1f56dfc5b65f3e153adc8731a4a654192329106275f4c7b24d0b6e"};
    sigv4_chain expected;
    sigv4_sign(&trip_new(self, "POST", "https://a.test/", "")->request, &claim,
               &(aws_key){"KEYID", "secret", "session"}, timegm(&utc), &expected);
    assert_contains(sent_header(made, "authorization"), expected.signature);
}

static trip *send_zeros(stage *self, size_t size)
{
    static const char zeros[PD_MIB];
    trip *made = upload(self, SIGNED("sts", "host"), -1);
    for (; size > 0; size -= PD_MIN(size, sizeof zeros), stage_wait(self, 0))
        send_piece(made, zeros, PD_MIN(size, sizeof zeros));
    return made;
}

static void what_is_held_is_bounded(void **state)
{
    assert_int_equal(upload(*state, SIGNED("sts", "host"), MAX_HELD_BODY_BYTES + 1)->refusal.code,
                     PD_INVALID_ARGUMENT);
    assert_int_equal(send_zeros(*state, MAX_HELD_BODY_BYTES + 1)->refusal.code,
                     PD_INVALID_ARGUMENT);
    trip *first = send_zeros(*state, MAX_HELD_BODY_BYTES);
    assert_int_equal(send_zeros(*state, MAX_HELD_BODY_BYTES)->refusal.code, PD_OK);
    assert_int_equal(send_zeros(*state, 1)->refusal.code, PD_RESOURCE_EXHAUSTED);
    trip_end(first);
    assert_int_equal(send_zeros(*state, 1)->refusal.code, PD_OK);
}

static void signed_chunks_wait_for_a_slow_server(void **state)
{
    stage *self = *state;
    trip *made = upload(self, SIGNED("s3", "host") STREAMING, -1);
    char *chunk =
        pd_arena_format(&self->arena, "10000;chunk-signature=" ZEROS "\r\n%065536d\r\n", 0);
    size_t count = 0;
    for (; count < 100 && pd_stream_writable(made->guest); count++, stage_wait(self, 0))
        send_piece(made, chunk, strlen(chunk));
    assert_in_range(count, 2, 8);
    pd_autobuffer pd_buffer out = {0};
    assert_int_equal(drain(self, made->request.body, &out), PD_STREAM_WAIT);
    assert_int_equal(out.length, count * strlen(chunk));
    stage_policy(self, "{}");
    assert_int_equal(drain(self, made->request.body, &out), PD_STREAM_CLOSED);
}

static void what_cannot_be_signed_is_refused(void **state)
{
    stage *self = *state;
    static const char *const headers[] = {
        "authorization: AWS4-ECDSA-P256-SHA256 Credential=" KEY
        "/1/s3/aws4_request, SignedHeaders=host",
        "authorization: AWS4-HMAC-SHA256 Credential=" KEY "/1/r, SignedHeaders=host",
        "authorization: AWS4-HMAC-SHA256 Credential=" KEY "/1/r/s3/aws4_request",
        SIGNED("s\"3", "host"),
        SIGNED("transcribe", "host") PAYLOAD "STREAMING-AWS4-HMAC-SHA256-EVENTS",
    };
    for (size_t i = 0; i < PD_COUNT(headers); i++)
        assert_int_equal(upload(self, headers[i], 5)->refusal.code, PD_INVALID_ARGUMENT);
    assert_string_equal(sent_header(upload(self, "authorization: Bearer " KEY, 5), "authorization"),
                        "Bearer " KEY);

    static const char *const bodies[] = {"",
                                         "5\r\nhello\r\n",
                                         "5;chunk-signature=" ZEROS "\r\nhello!!",
                                         "ffffffffffffffff;chunk-signature=" ZEROS "\r\n",
                                         ZEROS ZEROS ZEROS,
                                         "0;chunk-signature=" ZEROS "\r\nno-signature:1\r\n"};
    for (size_t i = 0; i < PD_COUNT(bodies); i++) {
        trip *made = upload(self, SIGNED("s3", "host") STREAMING "-TRAILER", -1);
        send_piece(made, bodies[i], strlen(bodies[i]));
        pd_stream_end(made->guest);
        pd_autobuffer pd_buffer out = {0};
        assert_int_equal(drain(self, made->request.body, &out), PD_STREAM_CLOSED);
        assert_contains(pd_stream_status(made->request.body)->message, "aws-chunked");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        stage_test(the_examples_of_s3_come_out),
        stage_test(the_examples_of_other_services_come_out),
        stage_test(the_examples_of_signed_chunks_come_out),
        stage_test(a_body_with_a_stated_hash_streams_untouched),
        stage_test(a_body_without_one_is_hashed_first),
        stage_test(what_is_held_is_bounded),
        stage_test(signed_chunks_wait_for_a_slow_server),
        stage_test(what_cannot_be_signed_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
