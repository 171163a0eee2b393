/* The first bytes of a guest's connection: a ClientHello, or the head of an HTTP request. Where we
 * find a name, a real server must find the same one. OpenSSL and llhttp stand for those. */
#include <llhttp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "services/egress-gateway/proxy/opening.h"
#include "tests/fuzz/support/fuzz.h"

/* `theirs` may be NULL. An address counts as no name. */
static void require_same_name(const opening *found, const char *theirs, size_t length)
{
    char name[PD_HOST_SIZE];
    require(strcmp(found->name, theirs && pd_host_from_wire(theirs, length, name) ? name : "") ==
            0);
}

static int on_server_name(SSL *ssl, int *alert, void *user)
{
    (void)alert;
    (void)user;
    const opening *found = SSL_get_app_data(ssl);
    const char *theirs = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    require(!theirs || found->kind == OPENING_TLS);
    if (!found->unreadable)
        require_same_name(found, theirs, theirs ? strlen(theirs) : 0);
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static void compare_with_openssl(fuzz_bytes input, opening *found)
{
    static SSL_CTX *context;
    if (!context) {
        context = SSL_CTX_new(TLS_server_method());
        SSL_CTX_set_tlsext_servername_callback(context, on_server_name);
    }
    SSL *ssl = SSL_new(context);
    SSL_set_app_data(ssl, found);
    SSL_set_bio(ssl, BIO_new_mem_buf(input.data, (int)input.length), BIO_new(BIO_s_null()));
    SSL_accept(ssl);
    SSL_free(ssl);
    ERR_clear_error();
}

struct head {
    const opening *found;
    bool in_host;
};

static int on_name(llhttp_t *parser, const char *at, size_t length)
{
    ((struct head *)parser->data)->in_host = length == 4 && strncasecmp(at, "host", length) == 0;
    return 0;
}

static int on_value(llhttp_t *parser, const char *at, size_t length)
{
    struct head *head = parser->data;
    if (head->in_host && length > 0) {
        pd_autofree char *value = pd_strndup(at, length);
        require_same_name(head->found, value, strcspn(value, ": \t"));
    }
    return 0;
}

static int stop(llhttp_t *parser)
{
    (void)parser;
    return HPE_PAUSED;
}

static llhttp_errno_t run_llhttp(fuzz_bytes input, llhttp_settings_t settings, struct head *head)
{
    llhttp_t parser;
    settings.on_headers_complete = stop;
    llhttp_init(&parser, HTTP_REQUEST, &settings);
    parser.data = head;
    return llhttp_execute(&parser, (const char *)input.data, input.length);
}

/* Only a head that it takes to the end counts. */
static void compare_with_llhttp(fuzz_bytes input, const opening *found)
{
    struct head head = {found};
    if (run_llhttp(input, (llhttp_settings_t){0}, &head) == HPE_PAUSED)
        run_llhttp(input,
                   (llhttp_settings_t){.on_header_field = on_name, .on_header_value = on_value},
                   &head);
}

/* What was decided on part of the bytes must hold for all of them. */
static void compare_with_parts(fuzz_bytes input, const opening *found)
{
    for (fuzz_bytes rest = input; fuzz_piece(&rest, false).length;) {
        opening early;
        if (!opening_read(input.data, input.length - rest.length, false, &early))
            continue;
        require(early.kind == OPENING_OTHER ||
                (early.kind == found->kind && early.unreadable == found->unreadable &&
                 early.foreign == found->foreign && strcmp(early.name, found->name) == 0));
        return;
    }
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    opening found;
    require(opening_read(input.data, input.length, true, &found));
    require_same_name(&found, found.name, strlen(found.name));
    require(!found.unreadable || !*found.name);
    compare_with_parts(input, &found);
    if (found.kind != OPENING_HTTP)
        compare_with_openssl(input, &found);
    else if (!found.unreadable)
        compare_with_llhttp(input, &found);
    return (found.kind == OPENING_TLS || found.kind == OPENING_HTTP) && !found.unreadable;
}

FUZZ_PART("opening", fuzz_one)
