/* Scrubbing through compression and framing. */
#include <brotli/encode.h>
#include <zlib.h>
#include <zstd.h>

#include "services/egress-gateway/credentials/fields.h"
#include "tests/unit/credentials/stage.h"

#define VALUE "sk-live-0123456789"
#define STARS "******************"
#define REPLY "you sent " VALUE ", yes, " VALUE
#define CLEAN "you sent " STARS ", yes, " STARS

typedef struct bytes {
    const void *data;
    size_t length;
} bytes;

#define BYTES(literal) ((bytes){literal, sizeof(literal) - 1})

typedef struct response {
    trip *made;
    int status;
    const char *headers;
    /* What the scrubber made of it. */
    pd_http_header *new_headers;
    int64_t new_length;
    pd_error failure;
} response;

static stage *self;

static int setup(void **state)
{
    stage_setup(state);
    self = *state;
    stage_secrets(self, "{'secret': {'name': 'key', 'binding': {'hosts': ['a.test']}}, "
                        "'value': {'token': '" VALUE "'}}");
    stage_policy(self, "{'secrets': ['key']}");
    return 0;
}

static response respond(int status, const char *headers)
{
    return (response){get(self, "https://a.test/", "accept-encoding: gzip"), status, headers};
}

static bytes join(bytes first, bytes second)
{
    char *both = pd_arena_alloc(&self->arena, first.length + second.length + 1);
    memcpy(mempcpy(both, first.data, first.length), second.data, second.length);
    return (bytes){both, first.length + second.length};
}

static bytes squeeze(const char *coding, bytes plain)
{
    size_t size = plain.length + 1000;
    uint8_t *out = pd_arena_alloc(&self->arena, size);
    if (strcmp(coding, "zstd") == 0)
        return (bytes){out, ZSTD_compress(out, size, plain.data, plain.length, 1)};
    if (strcmp(coding, "br") == 0) {
        assert_true(BrotliEncoderCompress(2, 22, BROTLI_MODE_GENERIC, plain.length, plain.data,
                                          &size, out));
        return (bytes){out, size};
    }
    z_stream zlib = {.next_in = (void *)plain.data,
                     .avail_in = plain.length,
                     .next_out = out,
                     .avail_out = size};
    int bits = strcmp(coding, "gzip") == 0 ? 31 : strcmp(coding, "deflate") == 0 ? 15 : -15;
    assert_int_equal(deflateInit2(&zlib, 1, Z_DEFLATED, bits, 8, Z_DEFAULT_STRATEGY), Z_OK);
    assert_int_equal(deflate(&zlib, Z_FINISH), Z_STREAM_END);
    deflateEnd(&zlib);
    return (bytes){out, zlib.total_out};
}

static int feed(body_scrubber *scrubber, bytes piece, bool last, pd_buffer *out, pd_error *err)
{
    pd_autobuffer pd_buffer input = {0};
    pd_buffer_append(&input, piece.data, piece.length);
    do {
        size_t before = out->length;
        if (body_scrubber_run(scrubber, &input, last, out, err) < 0)
            return -1;
        assert_in_range(out->length - before, 0, 2 * PD_CHUNK_SIZE + 100);
    } while (body_scrubber_has_more(scrubber, &input));
    return 0;
}

static body_scrubber *begin(response *r, int64_t length)
{
    body_scrubber *scrubber = NULL;
    r->new_headers = parse_headers(r->headers, &self->arena);
    r->new_length = length;
    r->failure = (pd_error){0};
    loan_scrub_body(r->made->borrowed, r->status, &r->new_headers, &r->new_length, &scrubber,
                    &r->failure);
    return scrubber;
}

/* Cuts after `first` bytes, and then after each `step`. */
static bytes scrub(response *r, bytes body, size_t first, size_t step)
{
    body_scrubber *scrubber = begin(r, (int64_t)body.length);
    pd_autobuffer pd_buffer out = {0};
    for (size_t at = 0, size = first; scrubber && !r->failure.code; at += size, size = step) {
        size = PD_MIN(size, body.length - at);
        feed(scrubber, (bytes){(const char *)body.data + at, size}, at == body.length, &out,
             &r->failure);
        if (at == body.length)
            break;
    }
    body_scrubber_free(scrubber);
    return (bytes){pd_arena_copy(&self->arena, out.data, out.length), out.length};
}

static bytes scrub_whole(response *r, bytes body)
{
    return scrub(r, body, body.length, 1);
}

static void assert_same(bytes got, bytes expected)
{
    assert_int_equal(got.length, expected.length);
    assert_memory_equal(got.data, expected.data, got.length);
}

static void expect_at_every_cut(response *r, bytes body, bytes expected)
{
    for (size_t cut = 0; cut <= body.length + 1; cut++) {
        bytes got = cut > body.length ? scrub(r, body, 1, 1) : scrub(r, body, cut, body.length);
        assert_string_equal(r->failure.message, "");
        assert_same(got, expected);
    }
}

static const char *const codings[] = {"gzip", "deflate", "deflate;raw", "br", "zstd"};

static response encoded(const char *coding)
{
    return respond(200, pd_arena_format(&self->arena,
                                        "content-encoding: %s\ncontent-md5: x\netag: 1", coding));
}

static void a_plain_body_keeps_its_length(void **state)
{
    (void)state;
    for (int status = 200; status <= 206; status += 6) {
        response r = respond(status, "content-encoding: Identity");
        expect_at_every_cut(&r, BYTES(REPLY " sk-live"), BYTES(CLEAN " sk-live"));
        assert_int_equal(r.new_length, strlen(REPLY " sk-live"));
    }
}

static void a_compressed_body_comes_out_plain(void **state)
{
    (void)state;
    for (size_t i = 0; i < PD_COUNT(codings); i++) {
        response r = encoded(codings[i]);
        expect_at_every_cut(&r, squeeze(codings[i], BYTES(REPLY)), BYTES(CLEAN));
        assert_int_equal(r.new_length, -1);
        assert_int_equal(fields_count(r.new_headers), 1);
    }
}

static void a_value_is_found_across_members_and_frames(void **state)
{
    (void)state;
    for (size_t i = 0; i < PD_COUNT(codings); i += 4) {
        response r = encoded(codings[i]);
        bytes body =
            join(squeeze(codings[i], BYTES("sk-live-")), squeeze(codings[i], BYTES("0123456789")));
        expect_at_every_cut(&r, body, BYTES(STARS));
    }
    response r = encoded("gzip");
    expect_at_every_cut(&r, join(squeeze("gzip", BYTES("text")), BYTES("\0" VALUE)), BYTES("text"));
}

static bytes bomb(size_t size, const char *value)
{
    char *plain = pd_arena_alloc(&self->arena, size);
    size_t length = strlen(value);
    for (size_t at = PD_CHUNK_SIZE - 9; at + length < size; at += PD_CHUNK_SIZE)
        mempcpy(plain + at, value, length);
    return (bytes){plain, size};
}

static void a_bomb_comes_out_in_steps(void **state)
{
    (void)state;
    bytes plain = bomb(4 * PD_MIB, VALUE), clean = bomb(4 * PD_MIB, STARS);
    for (size_t i = 0; i < PD_COUNT(codings); i++) {
        response r = encoded(codings[i]);
        assert_same(scrub_whole(&r, squeeze(codings[i], plain)), clean);
        assert_string_equal(r.failure.message, "");
    }
}

static void what_cannot_be_read_is_not_passed_on(void **state)
{
    (void)state;
    response unreadable[] = {
        encoded("compress"),
        encoded("gzip, br"),
        respond(200, "content-encoding: gzip\ncontent-encoding: gzip"),
        respond(206, "content-encoding: gzip"),
        respond(101, "sec-websocket-extensions: permessage-deflate"),
        encoded("gzip"),
        encoded("zstd"),
    };
    for (size_t i = 0; i < PD_COUNT(unreadable); i++) {
        assert_int_equal(scrub_whole(&unreadable[i], BYTES(REPLY)).length, 0);
        assert_int_not_equal(unreadable[i].failure.code, PD_OK);
    }
    for (size_t i = 0; i < PD_COUNT(codings); i++) {
        response r = encoded(codings[i]);
        bytes body = squeeze(codings[i], BYTES(REPLY));
        for (body.length--; body.length > 0; body.length--) {
            assert_null(strstr(scrub_whole(&r, body).data, "sk-l"));
            assert_int_equal(r.failure.code, PD_DATA_LOSS);
        }
    }
    /* A frame that asks for a window of 128 MiB. */
    response r = encoded("zstd");
    scrub_whole(&r, BYTES("\x28\xb5\x2f\xfd\x00\x88\x09\x00\x00x"));
    assert_contains(r.failure.message, "memory");
}

static void files_that_are_compressed_keep_their_bytes(void **state)
{
    (void)state;
    bytes file = squeeze("gzip", BYTES("a file, a file, a file that ends in sk-live"));
    response download = respond(200, "content-type: application/gzip");
    expect_at_every_cut(&download, file, file);

    response stored = encoded("gzip");
    stored.made = get(self, "https://a.test/", "accept-encoding: identity");
    expect_at_every_cut(&stored, file, file);
    assert_int_equal(stored.new_length, file.length);
    assert_string_equal(pd_http_find(stored.new_headers, "content-encoding"), "gzip");
    bytes large = squeeze("gzip", bomb(PD_MIB, "harmless"));
    assert_same(scrub_whole(&stored, large), large);

    /* What went out before the cut must not decompress to any of the value. */
    bytes passed = scrub(&stored, squeeze("gzip", BYTES(REPLY)), 1, 1);
    assert_int_equal(stored.failure.code, PD_PERMISSION_DENIED);
    char plain[100] = {0};
    z_stream zlib = {.next_in = (void *)passed.data,
                     .avail_in = passed.length,
                     .next_out = (void *)plain,
                     .avail_out = sizeof plain};
    assert_int_equal(inflateInit2(&zlib, 31), Z_OK);
    inflate(&zlib, Z_SYNC_FLUSH);
    inflateEnd(&zlib);
    assert_string_equal(plain, "you sent ");
}

static bytes message(uint8_t flags, bytes content)
{
    size_t size = content.length;
    return join((bytes){(uint8_t[]){flags, size >> 24, size >> 16, size >> 8, size}, 5}, content);
}

static void grpc_messages_keep_their_framing(void **state)
{
    (void)state;
    bytes rest = join(message(0, BYTES("")), message(0, BYTES("sk-live")));
    bytes expected = join(message(0, BYTES(CLEAN)), rest);
    response r = respond(200, "content-type: application/grpc+proto");
    expect_at_every_cut(&r, join(message(0, BYTES(REPLY)), rest), expected);
    assert_int_equal(r.new_length, expected.length);

    r = respond(200, "content-type: Application/GRPC\ngrpc-encoding: gzip");
    expect_at_every_cut(&r, join(message(1, squeeze("gzip", BYTES(REPLY))), rest), expected);
    assert_same(scrub_whole(&r, message(1, squeeze("gzip", bomb(2 * PD_MIB, VALUE)))),
                message(0, bomb(2 * PD_MIB, STARS)));

    r = respond(200, "content-type: application/connect+json\nconnect-content-encoding: "
                     "br\ncontent-encoding: gzip");
    expect_at_every_cut(&r, squeeze("gzip", message(3, squeeze("br", BYTES(REPLY)))),
                        message(2, BYTES(CLEAN)));
}

static void a_whole_message_is_never_held_back(void **state)
{
    (void)state;
    response responses[] = {respond(200, "content-type: application/grpc"), respond(101, "")};
    bytes messages[] = {message(0, BYTES("sk-live")), BYTES("\x81\x07sk-live")};
    for (size_t i = 0; i < PD_COUNT(messages); i++) {
        body_scrubber *scrubber = begin(&responses[i], -1);
        pd_autobuffer pd_buffer out = {0};
        assert_int_equal(feed(scrubber, messages[i], false, &out, NULL), 0);
        assert_same((bytes){out.data, out.length}, messages[i]);
        body_scrubber_free(scrubber);
    }
}

static void bad_messages_and_frames_fail(void **state)
{
    (void)state;
    const struct {
        int status;
        const char *encoding;
        bytes body;
    } cases[] = {
        {200, "snappy", message(1, BYTES(REPLY))},
        {200, "gzip", message(1, BYTES(REPLY))},
        {200, "gzip", BYTES("\x01\x7f\x00\x00\x00")},
        {200, "gzip", BYTES(VALUE)},
        {200, "gzip", BYTES("\x00\x00\x00\x00\x20sk-live")},
        {101, "", BYTES("\xc1\x12" VALUE)},
        {101, "", BYTES("\x81\x92\0\0\0\0" VALUE)},
        {101, "", BYTES("\x80\x12" VALUE)},
        {101, "", BYTES("\x01\x04sk-l\x81\x0eive-0123456789")},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        response r = respond(cases[i].status,
                             pd_arena_format(&self->arena,
                                             "content-type: application/grpc\ngrpc-encoding: %s",
                                             cases[i].encoding));
        bytes passed = scrub_whole(&r, cases[i].body);
        assert_int_not_equal(r.failure.code, PD_OK);
        assert_null(memmem(passed.data, passed.length, "sk-l", 4));
    }
}

static bytes frame(uint8_t first, bytes payload)
{
    size_t size = payload.length;
    uint8_t short_head[] = {first, size}, head[] = {first, 126, size >> 8, size};
    uint8_t long_head[] = {first, 127, 0, 0, 0, 0, 0, size >> 16, size >> 8, size};
    return join(size < 126     ? (bytes){short_head, 2}
                : size < 65536 ? (bytes){head, 4}
                               : (bytes){long_head, 10},
                payload);
}

/* The same frames, with each message in one. */
static bytes reassemble(bytes frames)
{
    bytes all = BYTES(""), partial = BYTES("");
    uint8_t opcode = 0;
    for (const uint8_t *at = frames.data; at < (const uint8_t *)frames.data + frames.length;) {
        uint8_t first = *at++;
        size_t size = *at++;
        size_t digits = size == 126 ? 2 : size == 127 ? 8 : 0;
        for (size = digits ? 0 : size; digits > 0; digits--)
            size = size << 8 | *at++;
        bytes payload = {at, size};
        at += size;
        if (first & 8) {
            all = join(all, frame(first, payload));
            continue;
        }
        assert_int_equal(opcode == 0, (first & 7) != 0);
        opcode |= first & 7;
        partial = join(partial, payload);
        if (first & 0x80) {
            all = join(all, frame(0x80 | opcode, partial));
            partial.length = opcode = 0;
        }
    }
    return all;
}

static void websocket_frames_are_scrubbed(void **state)
{
    (void)state;
    response r = respond(101, "");
    expect_at_every_cut(&r,
                        join(frame(0x81, BYTES(REPLY REPLY REPLY)),
                             join(frame(0x82, BYTES("")), frame(0x88, BYTES("\x03\xe8" VALUE)))),
                        join(frame(0x81, BYTES(CLEAN CLEAN CLEAN)),
                             join(frame(0x82, BYTES("")), frame(0x88, BYTES("\x03\xe8" STARS)))));
    bytes large = join(frame(0x02, bomb(200000, VALUE)), frame(0x80, BYTES("")));
    assert_same(reassemble(scrub_whole(&r, large)), frame(0x82, bomb(200000, STARS)));
}

static void a_value_is_found_across_fragments_and_pings(void **state)
{
    (void)state;
    response r = respond(101, "");
    bytes expected = join(frame(0x89, BYTES("ping")), frame(0x81, BYTES(CLEAN)));
    uint64_t seed = 3;
    for (size_t cut = 0; cut <= strlen(REPLY); cut++) {
        size_t middle = next_random(&seed) % (strlen(REPLY) - cut + 1);
        bytes body =
            join(join(frame(0x01, (bytes){REPLY, cut}), frame(0x89, BYTES("ping"))),
                 join(frame(0x00, (bytes){&REPLY[cut], middle}),
                      frame(0x80, (bytes){&REPLY[cut + middle], strlen(REPLY) - cut - middle})));
        for (size_t first = 0; first <= body.length; first++)
            assert_same(reassemble(scrub(&r, body, first, 1 + next_random(&seed) % 40)), expected);
    }
}

static void damaged_bodies_do_no_harm(void **state)
{
    (void)state;
    response responses[] = {respond(101, ""),
                            respond(200, "content-type: application/grpc\ngrpc-encoding: zstd"),
                            encoded("br"), encoded("deflate")};
    bytes bodies[] = {join(frame(0x01, BYTES(REPLY)), frame(0x80, BYTES(REPLY))),
                      message(1, squeeze("zstd", BYTES(REPLY))), squeeze("br", BYTES(REPLY)),
                      squeeze("deflate", BYTES(REPLY))};
    uint64_t seed = 4;
    for (size_t round = 0; round < 2000; round++) {
        bytes body = join(bodies[round % 4], BYTES(""));
        ((uint8_t *)body.data)[next_random(&seed) % body.length] = (uint8_t)next_random(&seed);
        bytes passed = scrub(&responses[round % 4], body, 0, 1 + next_random(&seed) % 50);
        assert_null(memmem(passed.data, passed.length, VALUE, strlen(VALUE)));
    }
}

#define body_test(test) cmocka_unit_test_setup_teardown(test, setup, stage_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        body_test(a_plain_body_keeps_its_length),
        body_test(a_compressed_body_comes_out_plain),
        body_test(a_value_is_found_across_members_and_frames),
        body_test(a_bomb_comes_out_in_steps),
        body_test(what_cannot_be_read_is_not_passed_on),
        body_test(files_that_are_compressed_keep_their_bytes),
        body_test(grpc_messages_keep_their_framing),
        body_test(a_whole_message_is_never_held_back),
        body_test(bad_messages_and_frames_fail),
        body_test(websocket_frames_are_scrubbed),
        body_test(a_value_is_found_across_fragments_and_pings),
        body_test(damaged_bodies_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
