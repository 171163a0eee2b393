/* Logins, redirects, mirrors and the ways out. Every address here is a mock's, on loopback. */
#include <time.h>

#include "common/message/message.h"
#include "tests/unit/images/bench.h"

#define BASIC "Authorization: Basic YW5uOm1hZGU6dXA=\r\n" /* ann, made:up */

static sample publish(bench *self, mock *server, const char *text, const char *only_if)
{
    sample made = sample_of(self, text, "amd64", "{}");
    bench_publish(self, server, "app", made, only_if);
    return made;
}

static const char *app_at(bench *self, mock *server)
{
    return TEXT(self, "%s/app", mock_authority(server));
}

static const char *blob_path(bench *self, bytes blob)
{
    return TEXT(self, "/v2/app/blobs/%s", digest_text(self, blob));
}

static void log_in(bench *self, const char *password)
{
    self->request.username = "ann";
    self->request.password = password;
}

static route challenge(bench *self, mock *token_service)
{
    return (route){"/v2/", .status = 401,
                   TEXT(self,
                        "WWW-Authenticate: Bearer realm=\"http://%s/token\",service=\"a b\","
                        "scope=\"repository:other:push\"\r\n",
                        mock_authority(token_service))};
}

static route redirect(bench *self, const char *path, const char *authority)
{
    return (route){path, .status = 307,
                   TEXT(self, "Location: http://%s/store?signed\r\n", authority)};
}

static void a_basic_login_is_given_when_asked_for(void **state)
{
    bench *self = *state;
    mock_add(self->home, (route){"/v2/", .status = 401, "WWW-Authenticate: Basic realm=x\r\n"});
    publish(self, self->home, "1", BASIC);
    assert_fails(self, "app", PD_REASON_IMAGE_LOGIN_REFUSED, "wants a login");
    log_in(self, "wrong-one");
    assert_fails(self, "app", PD_REASON_IMAGE_LOGIN_REFUSED, "refused the login of 'ann'");
    assert_null(strstr(self->err.message, "wrong-one"));
    log_in(self, "made:up");
    assert_pulls(self, "app", "f=1");
}

static void a_token_is_bought_for_this_repository_and_renewed(void **state)
{
    bench *self = *state;
    const char *asked = "/token?scope=repository%3Aapp%3Apull&service=a%20b ";
    bench_grant(self, self->other);
    mock_add(self->home, challenge(self, self->other));
    sample made = publish(self, self->home, "1", "Bearer first\r\n");
    route expired = challenge(self, self->other);
    expired.target = blob_path(self, made.layer);
    mock_add(self->home, expired);
    mock_add(self->home, (route){expired.target, made.layer, .only_if = "Bearer second\r\n"});
    mock_add(self->other, (route){"/token", .status = 401});
    mock_add(self->other,
             (route){asked, bytes_of("{\"access_token\":\"second\"}"), .only_if = BASIC});
    mock_add(self->other,
             (route){asked, bytes_of("{\"token\":\"first\"}"), .only_if = BASIC, .times = 1});
    log_in(self, "wrong");
    assert_fails(self, "app", PD_REASON_IMAGE_LOGIN_REFUSED, "127.0.0.2 refused the login");
    log_in(self, "made:up");
    assert_pulls(self, "app", "f=1");
    assert_int_equal(mock_saw(self->other, BASIC), 2);
    assert_int_equal(mock_saw(self->home, "Basic"), 0);
}

static void a_public_registry_is_used_without_a_login(void **state)
{
    bench *self = *state;
    mock_add(self->home, challenge(self, self->home));
    mock_add(self->home, (route){"/token", bytes_of("{\"token\":\"anyone\"}")});
    publish(self, self->home, "1", "Bearer anyone\r\n");
    assert_pulls(self, "app", "f=1");
    assert_fails(self, "typo", PD_REASON_IMAGE_NOT_FOUND, "no such image, or wants a login");
    mock_add(self->home, (route){"/token", bytes_of("{\"token\":\"a\\r\\nInjected: b\"}")});
    assert_fails(self, "app", "", "without a token");
    assert_int_equal(mock_saw(self->home, "Injected"), 0);
}

static void a_redirect_keeps_the_login_only_within_its_origin(void **state)
{
    bench *self = *state;
    log_in(self, "made:up");
    bench_grant(self, self->other);
    bench_grant(self, self->third);
    mock_add(self->home, (route){"/v2/", .status = 401, "WWW-Authenticate: Basic realm=x\r\n"});
    sample made = publish(self, self->home, "1", BASIC);
    mock_add(self->home,
             (route){blob_path(self, made.config), .status = 302, "Location: /moved\r\n"});
    mock_add(self->home, (route){"/moved", made.config, .only_if = BASIC});
    mock_add(self->home, redirect(self, blob_path(self, made.layer), mock_authority(self->other)));
    mock_add(self->other, (route){"/store?signed", made.layer});
    assert_pulls(self, "app", "f=1");

    mock_add(self->other, redirect(self, "/store", mock_authority(self->home)));
    mock_add(self->home, (route){"/store", made.layer, .only_if = BASIC});
    assert_fails(self, "app", PD_REASON_IMAGE_NOT_FOUND, "lacks its part");

    route theirs = challenge(self, self->third);
    theirs.target = "/store";
    mock_add(self->other, theirs);
    assert_fails(self, "app", "", "127.0.0.2 answered 401");
    assert_int_equal(mock_saw(self->other, "Authorization") + mock_saw(self->third, "GET"), 0);
}

static void redirects_end_and_stay_with_http(void **state)
{
    bench *self = *state;
    mock_add(self->home, (route){"/v2/", .status = 301, "Location: /v2/again\r\n"});
    assert_fails(self, "app", "", "redirects more than 8 times");
    mock_add(self->home,
             (route){"/v2/", .status = 301,
                     TEXT(self, "Location: ftp://%s/\r\n", mock_authority(self->home))});
    assert_fails(self, "app", "", "no HTTP URL");
}

static void closed_addresses_need_a_grant_at_every_hop(void **state)
{
    bench *self = *state;
    const char *const closed = "is in a closed range (loopback); an operator can open it";
    sample made = publish(self, self->other, "1", NULL);
    assert_fails(self, app_at(self, self->other), PD_REASON_REGISTRY_FORBIDDEN, closed);
    assert_int_equal(mock_saw(self->other, "GET"), 0);
    bench_grant(self, self->other);
    assert_pulls(self, app_at(self, self->other), "f=1");

    /* The default registry is open only for its own images. */
    mock *const targets[] = {self->third, self->home};
    for (size_t i = 0; i < PD_COUNT(targets); i++) {
        route hops[] = {redirect(self, blob_path(self, made.layer), mock_authority(targets[i])),
                        challenge(self, targets[i])};
        for (size_t j = 0; j < PD_COUNT(hops); j++) {
            hops[j].times = 1;
            mock_add(self->other, hops[j]);
            assert_fails(self, app_at(self, self->other), PD_REASON_REGISTRY_FORBIDDEN, closed);
        }
        assert_int_equal(mock_saw(targets[i], "GET"), 0);
    }
}

static void a_name_or_an_odd_notation_is_judged_by_its_address(void **state)
{
    bench *self = *state;
    int port = mock_port(self->other);
    self->settings.plain_http = TEXT(self, "%s own.test:%d", self->settings.plain_http, port);
    pd_message_put(&self->grant->base, "static_hosts", "own.test", "127.0.0.2", &self->arena);
    publish(self, self->other, "1", TEXT(self, "Host: own.test:%d\r\n", port));
    const char *named = TEXT(self, "own.test:%d/app", port);
    assert_fails(self, named, PD_REASON_REGISTRY_FORBIDDEN, "closed range");
    mock_add(self->home, redirect(self, "/v2/", TEXT(self, "0x7f000002:%d", port)));
    assert_fails(self, "app", PD_REASON_REGISTRY_FORBIDDEN, "closed range");
    mock_add(self->home, redirect(self, "/v2/", TEXT(self, "[::ffff:127.0.0.2]:%d", port)));
    assert_fails(self, "app", PD_REASON_REGISTRY_FORBIDDEN, "");
    assert_int_equal(mock_saw(self->other, "GET"), 0);
    bench_grant(self, self->other);
    assert_pulls(self, named, "f=1");
}

static void plain_http_is_only_for_the_servers_that_the_operator_lists(void **state)
{
    bench *self = *state;
    self->settings.plain_http = mock_authority(self->home);
    self->settings.web.system_cas = "/etc/ssl/certs/ca-certificates.crt";
    bench_grant(self, self->other);
    assert_fails(self, app_at(self, self->other), "", "does not speak TLS");
    mock_add(self->home, redirect(self, "/v2/", mock_authority(self->other)));
    assert_fails(self, "app", PD_REASON_REGISTRY_FORBIDDEN, "registry.plain_http");
    mock_add(self->home, challenge(self, self->other));
    assert_fails(self, "app", PD_REASON_REGISTRY_FORBIDDEN, "registry.plain_http");
    assert_int_equal(mock_saw(self->other, "GET"), 0);
}

/* Makes `other` a TLS server for own.test, and returns a file with its CA. */
static int secure_other(bench *self)
{
    const pd_validity validity = {time(NULL) - 3600, time(NULL) + 3600};
    pd_autocredential pd_credential authority = {0}, leaf = {0};
    assert_ok(pd_pki_new_authority("tests", validity, &authority, &self->err), &self->err);
    assert_ok(
        pd_pki_issue(&authority, (const char *[]){"own.test", NULL}, validity, &leaf, &self->err),
        &self->err);
    mock_stop(self->other);
    self->other = mock_start("127.0.0.2", &leaf);
    self->settings.plain_http = NULL;
    bench_grant(self, self->other);
    publish(self, self->other, "1", NULL);
    pd_message_put(&self->grant->base, "static_hosts", "own.test", "127.0.0.2", &self->arena);
    return file_of(bytes_of(authority.certificate));
}

static void a_certificate_must_be_of_the_operators_cas_and_for_that_name(void **state)
{
    bench *self = *state;
    pd_autoclose int ca = secure_other(self);
    const char *named = TEXT(self, "own.test:%d/app", mock_port(self->other));
    assert_fails(self, named, "", "is not trusted");
    image_free(pd_take(self->opened));
    images_free(pd_take(self->library));
    self->settings.web.extra_cas = TEXT(self, "/proc/self/fd/%d", ca);
    assert_fails(self, app_at(self, self->other), "", "is not trusted");
    assert_int_equal(mock_saw(self->other, "GET"), 0);
    assert_pulls(self, named, "f=1");
}

static void the_proxy_is_asked_for_the_address_that_was_judged(void **state)
{
    bench *self = *state;
    pd_autoclose int ca = secure_other(self);
    self->settings.web.extra_cas = TEXT(self, "/proc/self/fd/%d", ca);
    self->settings.web.proxy = TEXT(self, "http://ann:made%%3Aup@%s", mock_authority(self->other));
    self->settings.web.proxy_exceptions = "127.0.0.1/32";
    self->settings.plain_http = mock_authority(self->home);
    const char *named = TEXT(self, "own.test:%d/app", mock_port(self->third));
    self->grant->static_hosts[0]->value = "127.0.0.3";
    assert_fails(self, named, PD_REASON_REGISTRY_FORBIDDEN, "closed range");
    bench_grant(self, self->third);
    assert_pulls(self, named, "f=1");
    assert_int_equal(mock_saw(self->other, TEXT(self, "CONNECT %s ", mock_authority(self->third))),
                     3);
    assert_int_equal(mock_saw(self->other, "Proxy-" BASIC), 3);

    assert_int_equal(setenv("http_proxy", self->settings.web.proxy, 1), 0);
    publish(self, self->home, "direct", NULL);
    assert_pulls(self, "app", "f=direct");
    assert_int_equal(unsetenv("http_proxy"), 0);
}

static void mirrors_come_first_with_their_own_logins(void **state)
{
    bench *self = *state;
    const char *home = mock_authority(self->home);
    self->settings.mirrors = TEXT(self, "%s=http://%s, %s=http://ann:made%%3Aup@%s/cache/", home,
                                  mock_authority(self->third), home, mock_authority(self->other));
    self->request.username = self->request.password = "tenant";
    mock_add(self->other, (route){"/v2/", .status = 401, "WWW-Authenticate: Basic realm=x\r\n"});
    sample made = publish(self, self->home, "1", NULL);
    bench_publish(self, self->other, "cache/app", made, BASIC);
    assert_pulls(self, "app", "f=1");
    assert_int_equal(mock_saw(self->third, "GET"), 1);
    assert_int_equal(mock_saw(self->home, "GET"), 0);
    assert_int_equal(mock_saw(self->other, "Authorization"), mock_saw(self->other, BASIC));
    assert_contains(image_describe(self->opened)->pinned, home);

    mock_add(self->other,
             (route){TEXT(self, "/v2/cache/app/blobs/%s", digest_text(self, made.layer)),
                     bytes_of("rot")});
    assert_pulls(self, "app", "f=1");
    assert_int_equal(mock_saw(self->home, "GET"), 1);
    assert_contains(pd_buffer_text(&self->reports), "leaving the mirror 127.0.0.2");
    assert_fails(self, "typo", PD_REASON_IMAGE_NOT_FOUND, "; at its mirror: 127.0.0.2 refused");
}

static void a_broken_download_goes_on_from_where_it_was(void **state)
{
    bench *self = *state;
    bytes tar = TAR(&self->arena, {"f", .data = random_bytes(50000, 1, &self->arena)});
    sample made = sample_around(self, tar, "gzip", "amd64", "{}");
    bench_publish(self, self->home, "app", made, NULL);
    const char *path = blob_path(self, made.layer);
    mock_add(self->home, (route){path, made.layer, .cut_after = 7000});
    mock_add(self->home, (route){"/v2/", .status = 503, .times = 1});
    assert_ok(bench_pull(self, "app"), &self->err);
    assert_int_equal(mock_saw(self->home, "Range: bytes=49000-"), 1);

    mock_add(self->home, (route){path, made.layer, .ignores_range = true});
    mock_add(self->home, (route){path, made.layer, .cut_after = 7000, .times = 1});
    assert_ok(bench_pull(self, "app"), &self->err);
    mock_add(self->home,
             (route){"/v2/", bytes_of("{\"errors\":[{\"message\":\"slow down\"}]}"), 429});
    assert_fails(self, "app", PD_REASON_REGISTRY_UNAVAILABLE, "answered 429 (slow down)");
}

static void a_layer_is_downloaded_once_for_a_tenant_and_a_registry(void **state)
{
    bench *self = *state;
    self->settings.cache_mib = 1;
    bench_grant(self, self->other);
    const char *layer = blob_path(self, publish(self, self->home, "1", NULL).layer);
    publish(self, self->other, "1", NULL);
    mock_add(self->home, (route){layer, bytes_of("rot"), .times = 1});
    assert_fails(self, "app", PD_REASON_IMAGE_INVALID, "does not match");
    assert_pulls(self, "app", "f=1");
    assert_pulls(self, "app", "f=1");
    assert_int_equal(mock_saw(self->home, layer), 2);
    assert_pulls(self, app_at(self, self->other), "f=1");
    assert_int_equal(mock_saw(self->other, layer), 1);
    self->request.tenant_id = "bob";
    assert_pulls(self, "app", "f=1");
    assert_int_equal(mock_saw(self->home, layer), 3);
}

static void bad_settings_are_refused_by_key(void **state)
{
    bench *self = *state;
    image_settings *at = &self->settings;
    const struct {
        const char **setting, *value, *words;
    } cases[] = {
        {&at->default_registry, "https://own.test", "registry.default"},
        {&at->mirrors, "http://me:secret@own.test", "item 1 of registry.mirrors"},
        {&at->mirrors, "hub=http://own.test hub=own.test", "item 2 of registry.mirrors"},
        {&at->plain_http, "*", "registry.plain_http"},
        {&at->web.proxy, "socks5://me:secret@own.test", "upstream.proxy"},
        {&at->web.closed_ranges, "everything", "closed_ranges"},
        {&at->web.extra_cas, "/nonexistent", "upstream.extra_cas"},
        {&at->scratch_dir, "/nonexistent", "images.scratch_dir"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        const char *before = *cases[i].setting;
        *cases[i].setting = cases[i].value;
        assert_int_equal(bench_start(self), -1);
        assert_contains(self->err.message, cases[i].words);
        assert_null(strstr(self->err.message, "secret"));
        *cases[i].setting = before;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        bench_test(a_basic_login_is_given_when_asked_for),
        bench_test(a_token_is_bought_for_this_repository_and_renewed),
        bench_test(a_public_registry_is_used_without_a_login),
        bench_test(a_redirect_keeps_the_login_only_within_its_origin),
        bench_test(redirects_end_and_stay_with_http),
        bench_test(closed_addresses_need_a_grant_at_every_hop),
        bench_test(a_name_or_an_odd_notation_is_judged_by_its_address),
        bench_test(plain_http_is_only_for_the_servers_that_the_operator_lists),
        bench_test(a_certificate_must_be_of_the_operators_cas_and_for_that_name),
        bench_test(the_proxy_is_asked_for_the_address_that_was_judged),
        bench_test(mirrors_come_first_with_their_own_logins),
        bench_test(a_broken_download_goes_on_from_where_it_was),
        bench_test(a_layer_is_downloaded_once_for_a_tenant_and_a_registry),
        bench_test(bad_settings_are_refused_by_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
