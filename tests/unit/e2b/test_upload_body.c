/* Multipart and gzip bodies, cut at every offset. */
#include <zlib.h>

#include "services/api-gateway/e2b/envd/upload_body.h"
#include "tests/unit/unit.h"

#define FORM "multipart/form-data; boundary=cut"
#define FILE_PART(name)                                                                            \
    "--cut\r\nContent-Disposition: form-data; name=\"file\"; filename=\"" name "\"\r\n\r\n"

struct format {
    const char *content_type; /* NULL for one bare file */
    bool gzip;
};

/* Writes each file as <name>contents|. */
static int drain(struct upload_body *body, pd_buffer *out, pd_error *err)
{
    enum multipart_event event;
    do {
        pd_autobuffer pd_buffer value = {0};
        if (upload_body_next(body, &event, &value, err) < 0)
            return -1;
        assert_true(!body->gunzip || value.length <= 2 * PD_CHUNK_SIZE);
        if (event == MULTIPART_BEGIN)
            pd_buffer_printf(out, "<%s>", pd_buffer_text(&value));
        else
            pd_buffer_append(out, value.data, value.length);
        if (event == MULTIPART_END)
            pd_buffer_append_text(out, "|");
    } while (event != MULTIPART_WAIT);
    return 0;
}

/* Feeds `first` bytes, and the rest `step` at a time. An error's message replaces the files. */
static void parse(struct format format, const pd_buffer *input, size_t first, size_t step,
                  pd_buffer *out)
{
    pd_auto(pd_loop) pd_loop *loop = pd_loop_new();
    pd_stream *client;
    pd_error err;
    struct upload_body body = {.gunzip = format.gzip ? gunzip_new() : NULL};
    pd_stream_pair(loop, &client, &body.source);
    if (format.content_type)
        body.multipart = multipart_new(format.content_type, &err);
    int result = format.content_type && !body.multipart ? -1 : 0;

    for (size_t at = 0, size = first; result == 0 && at < input->length; at += size, size = step) {
        pd_buffer piece = {0};
        pd_buffer_append(&piece, input->data + at, PD_MIN(size, input->length - at));
        pd_stream_send_bytes(client, &piece);
        result = drain(&body, out, &err);
    }
    pd_stream_end(client);
    if (result < 0 || drain(&body, out, &err) < 0) {
        pd_buffer_truncate(out, 0);
        pd_buffer_append_text(out, err.message);
    } else {
        assert_true(body.finished);
    }
    pd_stream_close(client, NULL);
    pd_stream_close(body.source, NULL);
    upload_body_done(&body);
}

static void expect_at_every_cut(struct format format, const pd_buffer *input, const char *expected)
{
    for (size_t cut = 0; cut <= input->length; cut++) {
        pd_autobuffer pd_buffer out = {0};
        parse(format, input, cut, cut == 0 ? 1 : input->length, &out);
        assert_string_equal(pd_buffer_text(&out), expected);
    }
}

static void expect_form(const char *content_type, const char *text, const char *expected)
{
    pd_autobuffer pd_buffer input = {0};
    pd_buffer_append_text(&input, text);
    expect_at_every_cut((struct format){content_type}, &input, expected);
}

static void append_gzip(pd_buffer *out, const void *data, size_t length)
{
    z_stream zlib = {.next_in = (Bytef *)data, .avail_in = (uInt)length};
    assert_int_equal(deflateInit2(&zlib, 9, Z_DEFLATED, 16 + MAX_WBITS, 8, 0), Z_OK);
    zlib.avail_out = (uInt)deflateBound(&zlib, length);
    zlib.next_out = pd_buffer_reserve(out, zlib.avail_out);
    assert_int_equal(deflate(&zlib, Z_FINISH), Z_STREAM_END);
    pd_buffer_commit(out, zlib.total_out);
    deflateEnd(&zlib);
}

static void a_form_gives_its_files(void **state)
{
    (void)state;
    expect_form(FORM,
                FILE_PART("/a/b") "one\r\n--cu\r\n\r\n--\r"
                                  "\r\n" FILE_PART("empty") "\r\n--cut--\r\n",
                "</a/b>one\r\n--cu\r\n\r\n--\r|<empty>|");
    expect_form("Multipart/Form-Data; charset=utf-8; BOUNDARY=\"c;t\"",
                "preamble\r\n--c;t \t\r\ncontent-disposition: form-data; name=note\r\n\r\nskipped"
                "\r\n--c;t\r\n\r\nno headers"
                "\r\n--c;t\r\nContent-Type: a/b\r\nCONTENT-DISPOSITION:form-data;name=file\r\n\r\nx"
                "\r\n--c;t--epilogue",
                "<>x|");
}

static void file_names_are_unescaped(void **state)
{
    (void)state;
    expect_form(FORM, FILE_PART("%22a%22; name=b\\\\c\\d\\\" 100%25 \xc3\xa9") "\r\n--cut--",
                "<\"a\"; name=b\\c\\d\" 100%25 \xc3\xa9>|");
}

static void a_broken_form_is_refused(void **state)
{
    (void)state;
    const char *unclosed = "the form ends before its closing boundary";
    expect_form(FORM, "", unclosed);
    expect_form(FORM, FILE_PART("a") "data", unclosed);
    expect_form(FORM, FILE_PART("a") "data\r\n--cut", unclosed);
    expect_form(FORM, FILE_PART("a") "data\r\n--cutlery\r\n\r\n",
                "a part's boundary or headers are malformed");
    expect_form("multipart/form-data", "", "Content-Type needs a boundary of 1 to 200 characters");
}

static void what_is_no_file_is_limited(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "outside its parts"},
        {"--cut--", "outside its parts"},
        {"--cut\r\nheader: ", "headers are larger"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_autobuffer pd_buffer input = {0};
        pd_autobuffer pd_buffer out = {0};
        pd_buffer_printf(&input, "%s%*s", cases[i][0], (int)(2 * MULTIPART_MAX_SKIPPED), "");
        parse((struct format){FORM}, &input, 0, 1000, &out);
        assert_contains(pd_buffer_text(&out), cases[i][1]);
    }
}

static void a_bare_body_is_one_file(void **state)
{
    (void)state;
    expect_form(NULL, "--cut\r\n", "<>--cut\r\n|");
    expect_form(NULL, "", "<>|");
}

static void gzip_is_undone_and_checked(void **state)
{
    (void)state;
    const struct format gzip = {.gzip = true};
    pd_autobuffer pd_buffer input = {0};
    expect_at_every_cut(gzip, &input, "the gzip data is cut short");
    append_gzip(&input, "two ", 4);
    append_gzip(&input, "", 0);
    append_gzip(&input, "members", 7);
    expect_at_every_cut(gzip, &input, "<>two members|");

    pd_buffer_truncate(&input, input.length - 1);
    expect_at_every_cut(gzip, &input, "the gzip data is cut short");
    input.data[input.length - 4] ^= 1;
    expect_at_every_cut(gzip, &input, "the body is not valid gzip: incorrect data check");
}

static void a_form_that_shrank_a_thousandfold_comes_in_small_pieces(void **state)
{
    (void)state;
    pd_autobuffer pd_buffer form = {0};
    pd_autobuffer pd_buffer input = {0};
    pd_autobuffer pd_buffer out = {0};
    pd_buffer_printf(&form, FILE_PART("a") "%*s\r\n--cut--", (int)(4 * PD_MIB), "");
    append_gzip(&input, form.data, form.length);
    parse((struct format){FORM, .gzip = true}, &input, 0, input.length, &out);
    assert_int_equal(out.length, strlen("<a>|") + 4 * PD_MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_form_gives_its_files),
        cmocka_unit_test(file_names_are_unescaped),
        cmocka_unit_test(a_broken_form_is_refused),
        cmocka_unit_test(what_is_no_file_is_limited),
        cmocka_unit_test(a_bare_body_is_one_file),
        cmocka_unit_test(gzip_is_undone_and_checked),
        cmocka_unit_test(a_form_that_shrank_a_thousandfold_comes_in_small_pieces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
