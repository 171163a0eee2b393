#include "common/base/clock.h"
#include "common/http/tls.h"
#include "common/pki/pki.h"
#include "services/api-gateway/renewal.h"
#include "tests/unit/gateway/stage.h"
#include "tests/unit/scratch.h"
#include "tests/unit/unit.h"

/* Saves a certificate and its key as one file, and returns its new authority. */
static const char *issue(const char *folder, pd_arena *arena, const char **path)
{
    pd_validity always = {0, INT32_MAX};
    pd_autocredential pd_credential authority = {0}, leaf = {0};
    pd_error err;
    assert_ok(pd_pki_new_authority("test", always, &authority, &err), &err);
    assert_ok(pd_pki_issue(&authority, (const char *[]){"*.box.test", NULL}, always, &leaf, &err),
              &err);
    *path = scratch_write(folder, "public.pem",
                          pd_arena_format(arena, "%s%s", leaf.certificate, leaf.key), arena);
    return pd_arena_strdup(arena, authority.certificate);
}

static void flush(void *user)
{
    pd_socket_flush(*(pd_socket **)user);
}

static bool is_signed_by(pd_loop *loop, const pd_http_server *server, const char *authority)
{
    pd_auto(SSL_CTX) SSL_CTX *context = pd_tls_client_context(authority, NULL);
    int fd = stage_dial(server);
    pd_socket *client = NULL;
    client =
        pd_socket_new(loop, fd, pd_tls_client(context, "80-a.box.test", false), flush, &client);
    pd_socket_flush(client);
    while (!client->closed && !pd_socket_tls(client))
        pd_loop_turn(loop);
    bool verified = !client->failed;
    pd_socket_free(client);
    return verified;
}

static void a_renewed_certificate_is_taken_up_and_a_broken_one_is_not(void **state)
{
    enum { LONG_MS = 600000, POLL_MS = 200 };
    pd_autoarena pd_arena arena = {0};
    pd_auto(pd_loop) pd_loop *loop = pd_loop_new();
    const char *path;
    const char *first = issue(*state, &arena, &path);
    pd_http_server_options options = {.address = "127.0.0.1:0",
                                      .cert_file = path,
                                      .key_file = path,
                                      .max_connections = 8,
                                      .head_timeout_ms = LONG_MS,
                                      .send_timeout_ms = LONG_MS};
    pd_auto(pd_http_server) pd_http_server *server = pd_http_server_new(loop, &options, NULL);
    pd_auto(renewal) renewal *watch = renewal_start(loop, server, path, path);

    pd_error err;
    scratch_write(*state, "public.pem", "half written", &arena);
    assert_int_equal(pd_http_server_reload_tls(server, &err), -1);
    assert_contains(err.message, "public.pem");
    assert_true(is_signed_by(loop, server, first));

    const char *second = issue(*state, &arena, &path);
    while (!is_signed_by(loop, server, second))
        pd_sleep_ms(POLL_MS);
    assert_false(is_signed_by(loop, server, first));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_renewed_certificate_is_taken_up_and_a_broken_one_is_not,
                                        scratch_setup, scratch_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
