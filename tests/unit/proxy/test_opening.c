/* The first bytes of connections. */
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <strings.h>

#include "common/base/text.h"
#include "services/egress-gateway/proxy/opening.h"
#include "tests/unit/proxy/samples.h"

enum { RECORD_HEADER = 5 };

static opening read_all(const void *data, size_t length)
{
    opening found;
    assert_true(opening_read(data, length, false, &found));
    return found;
}

static opening read_hello(const char *name, const char *alpn)
{
    pd_autobuffer pd_buffer hello = sample_hello(name, alpn);
    opening found = read_all(hello.data, hello.length);
    assert_int_equal(found.kind, OPENING_TLS);
    return found;
}

static void a_hello_gives_its_name_in_normal_form(void **state)
{
    (void)state;
    assert_string_equal(read_hello("API.Example.test.", NULL).name, "api.example.test");
    assert_false(read_hello("a.test", "\x02h2").foreign);
    assert_false(read_hello("a.test", "\x04imap\x08http/1.1").foreign);
    assert_true(read_hello("a.test", "\x0apostgresql").foreign);
    const char *nameless[] = {NULL, "203.0.113.7"};
    for (size_t i = 0; i < PD_COUNT(nameless); i++) {
        assert_false(read_hello(nameless[i], NULL).unreadable);
        assert_string_equal(read_hello(nameless[i], NULL).name, "");
    }
    assert_true(read_hello("a.test/x", NULL).unreadable);
    assert_true(read_hello("0xcb.0.113.7", NULL).unreadable);
}

static void a_hello_is_read_across_records_and_segments(void **state)
{
    (void)state;
    pd_autobuffer pd_buffer hello = sample_hello("a.test", NULL);
    for (size_t piece = 1; piece < 256; piece *= 3) {
        pd_autobuffer pd_buffer wire = {0};
        for (size_t at = RECORD_HEADER; at < hello.length; at += piece) {
            size_t size = PD_MIN(piece, hello.length - at);
            pd_buffer_append(&wire, (uint8_t[]){22, 3, 1, 0, (uint8_t)size}, RECORD_HEADER);
            pd_buffer_append(&wire, hello.data + at, size);
        }
        opening found;
        for (size_t length = 0; length < wire.length; length++)
            assert_false(opening_read(wire.data, length, false, &found));
        assert_string_equal(read_all(wire.data, wire.length).name, "a.test");
        assert_true(opening_read(wire.data, wire.length - 1, true, &found));
        assert_true(found.unreadable);
    }
}

static void a_second_server_name_is_unreadable(void **state)
{
    (void)state;
    /* This ALPN extension reads as one server name, "b", once its type is changed. */
    static const char extension[] = "\0\x10\0\x06\0\x04\x03xyz";
    pd_autobuffer pd_buffer hello = sample_hello("a.test", "\x03xyz");
    uint8_t *at = memmem(hello.data, hello.length, extension, sizeof extension - 1);
    assert_non_null(at);
    memcpy(at, (uint8_t[]){0, 0, 0, 6, 0, 4, 0, 0, 1, 'b'}, sizeof extension - 1);
    opening found = read_all(hello.data, hello.length);
    assert_true(found.unreadable);
    assert_string_equal(found.name, "");
}

static int note_name(SSL *ssl, int *alert, void *name)
{
    (void)alert;
    const char *seen = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    pd_text_copy(name, PD_HOST_SIZE, seen ? seen : "");
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static void a_server_finds_no_other_name_in_a_damaged_hello(void **state)
{
    (void)state;
    char theirs[PD_HOST_SIZE];
    SSL_CTX *server = SSL_CTX_new(TLS_server_method());
    SSL_CTX_set_tlsext_servername_callback(server, note_name);
    SSL_CTX_set_tlsext_servername_arg(server, theirs);
    pd_autobuffer pd_buffer hello = sample_hello("api.example.test", "\x02h2");
    size_t compared = 0, length;
    uint64_t seed = 1;
    for (int i = 0; i < 3000; i++) {
        pd_autofree uint8_t *mutant = sample_mutant(&hello, &seed, &length);
        opening found;
        assert_true(opening_read(mutant, length, true, &found));
        SSL *ssl = SSL_new(server);
        SSL_set_bio(ssl, BIO_new_mem_buf(mutant, (int)length), BIO_new(BIO_s_mem()));
        theirs[0] = '\0';
        SSL_accept(ssl);
        SSL_free(ssl);
        ERR_clear_error();
        if (!*theirs || found.unreadable)
            continue;
        char normal[PD_HOST_SIZE];
        assert_true(pd_host_from_wire(theirs, strlen(theirs), normal));
        assert_string_equal(found.name, normal);
        compared++;
    }
    assert_true(compared > 500);
    SSL_CTX_free(server);
}

static void a_request_gives_its_host(void **state)
{
    (void)state;
    static const struct {
        const char *head, *name; /* NULL: unreadable */
    } cases[] = {
        {"GET / HTTP/1.1\r\nhOsT:\t A.Test.:8080 \r\n\r\n", "a.test"},
        {"\r\nPROPFIND / HTTP/1.1\nX-Host: b.test\nHost: a.test\n\nHost: b.test\n", "a.test"},
        {"GET http://a.test:80/x HTTP/1.1\r\nHost: a.test\r\n\r\n", "a.test"},
        {"CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443\r\n\r\n", "a.test"},
        {"GET / HTTP/1.0\r\n\r\n", ""},
        {"GET / HTTP/1.1\r\nHost: 203.0.113.7:81\r\n\r\n", ""},
        {"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", ""},
        {"GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", NULL},
        {"GET http://b.test/ HTTP/1.0\r\n\r\n", NULL},
        {"GET / HTTP/1.1\r\nHost: a.test\r\nHost: b.test\r\n\r\n", NULL},
        {"GET / HTTP/1.1\r\nHost : b.test\r\n\r\n", NULL},
        {"GET / HTTP/1.1\r\nHost: a.test\r\n b.test\r\n\r\n", NULL},
        {"GET / HTTP/1.1\r\nHost: a.test:80@b.test\r\n\r\n", NULL},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        opening found = read_all(cases[i].head, strlen(cases[i].head));
        assert_int_equal(found.kind, OPENING_HTTP);
        assert_int_equal(found.unreadable, !cases[i].name);
        assert_string_equal(found.name, cases[i].name ? cases[i].name : "");
    }
}

static void a_head_is_awaited_up_to_a_limit(void **state)
{
    (void)state;
    pd_autobuffer pd_buffer head = {0};
    pd_buffer_append_text(&head, "POST / HTTP/1.1\r\nHost: a.test\r\nA: ");
    opening found;
    for (size_t length = 0; length <= head.length; length++)
        assert_false(opening_read(head.data, length, false, &found));
    while (head.length < OPENING_MAX_SIZE)
        pd_buffer_append_text(&head, "filler");
    assert_true(read_all(head.data, head.length).unreadable);
}

static void other_protocols_are_not_waited_for(void **state)
{
    (void)state;
    const char *firsts[] = {"SSH-2.0-x\r\n", "PING", "GET key\r\n", "hello", "\r\n", "\x16\x01"};
    for (size_t i = 0; i < PD_COUNT(firsts); i++)
        assert_int_equal(read_all(firsts[i], strlen(firsts[i])).kind, OPENING_OTHER);
}

static void a_damaged_request_gives_only_a_name_that_it_holds(void **state)
{
    (void)state;
    pd_autobuffer pd_buffer head = {0};
    pd_buffer_append_text(&head, "GET /a/b HTTP/1.1\r\nAccept: */*\r\nHost: a.test:80\r\n\r\n");
    size_t named = 0, length;
    uint64_t seed = 2;
    for (int i = 0; i < 20000; i++) {
        pd_autofree uint8_t *mutant = sample_mutant(&head, &seed, &length);
        opening found;
        assert_true(opening_read(mutant, length, true, &found));
        for (size_t j = 0; j < length; j++)
            mutant[j] |= mutant[j] >= 'A' && mutant[j] <= 'Z' ? 0x20 : 0;
        assert_non_null(memmem(mutant, length, found.name, strlen(found.name)));
        named += *found.name != '\0';
    }
    assert_true(named > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hello_gives_its_name_in_normal_form),
        cmocka_unit_test(a_hello_is_read_across_records_and_segments),
        cmocka_unit_test(a_second_server_name_is_unreadable),
        cmocka_unit_test(a_server_finds_no_other_name_in_a_damaged_hello),
        cmocka_unit_test(a_request_gives_its_host),
        cmocka_unit_test(a_head_is_awaited_up_to_a_limit),
        cmocka_unit_test(other_protocols_are_not_waited_for),
        cmocka_unit_test(a_damaged_request_gives_only_a_name_that_it_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
