/* What proxies are told of the host. */
#include <arpa/inet.h>
#include <net/if.h>
#include <openssl/pem.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/upstream/trusted_cas.h"
#include "services/egress-gateway/supervisor/host/surroundings.h"
#include "tests/unit/supervisor/stage.h"

static bool is_closed(const fake_proxy *proxy, const char *range)
{
    for (size_t i = 0; i < proxy->configuration->n_closed_ranges; i++)
        if (pd_text_equal(proxy->configuration->closed_ranges[i], range))
            return true;
    return false;
}

static pd_credential authority(stage *self)
{
    pd_autocredential pd_credential made = {0};
    assert_int_equal(pd_pki_new_authority("extra", (pd_validity){0, INT32_MAX}, &made, NULL), 0);
    return (pd_credential){pd_arena_strdup(self->arena, made.certificate),
                           pd_arena_strdup(self->arena, made.key)};
}

static const char *make_folder(stage *self)
{
    const char *path = pd_arena_format(self->arena, "%s/cas", (char *)self->peers->folder);
    assert_int_equal(mkdir(path, 0700), 0);
    return path;
}

static void settings_reach_the_proxy(void **state)
{
    gateway_settings *settings = &((stage *)*state)->settings;
    settings->resolvers = " 203.0.113.53 ,\t203.0.113.54:5353,";
    settings->upstream_proxy = "http://proxy.test:3128";
    settings->upstream_proxy_exceptions = "a.test 203.0.113.0/28";
    settings->closed_ranges = "203.0.113.64/26";
    settings->governor_address = "203.0.113.5:1";
    const fake_proxy *proxy = stage_run(stage_open(*state), "a", "red", 0);
    const Paddock__Internal__V1__GatewayToProxy__Configure *told = proxy->configuration;
    assert_int_equal(told->n_resolvers, 2);
    assert_string_equal(told->resolvers[1], "203.0.113.54:5353");
    assert_string_equal(told->upstream_proxy, settings->upstream_proxy);
    assert_int_equal(told->n_upstream_proxy_exceptions, 2);
    assert_int_equal(told->default_limits->connections, 7);
    assert_int_equal(told->default_limits->bytes_per_second, 2 * PD_MIB);
    assert_true(is_closed(proxy, "203.0.113.64/26"));
    assert_true(is_closed(proxy, "203.0.113.5/32"));
    assert_true(is_closed(proxy, "203.0.113.9/32"));
}

static void a_new_address_of_the_host_is_closed_without_the_scheduler(void **state)
{
    stage *self = stage_open(*state);
    const fake_proxy *proxy = stage_run(self, "a", "red", 0);
    self->scheduler_holds = true;
    assert_false(is_closed(proxy, "203.0.113.0/24"));
    pd_autoclose int fd = socket(AF_INET, SOCK_DGRAM, 0);
    struct ifreq alias = {.ifr_name = "lo:1"};
    struct sockaddr_in address = {AF_INET, .sin_addr = {inet_addr("203.0.113.200")}};
    memcpy(&alias.ifr_addr, &address, sizeof address);
    assert_int_equal(ioctl(fd, SIOCSIFADDR, &alias), 0);
    await_on(self, is_closed(proxy, "203.0.113.0/24"));
    alias.ifr_flags = 0;
    assert_int_equal(ioctl(fd, SIOCSIFFLAGS, &alias), 0);
    await_on(self, !is_closed(proxy, "203.0.113.0/24"));
}

static void extra_cas_come_and_go_with_their_files_and_keys_stay_behind(void **state)
{
    stage *self = *state;
    const char *folder = self->settings.extra_cas = make_folder(self);
    const fake_proxy *proxy = stage_run(stage_open(self), "a", "red", 0);
    assert_string_equal(proxy->configuration->trusted_cas, "");

    pd_credential extra = authority(self);
    const char *both = pd_arena_format(self->arena, "%s%s", extra.key, extra.certificate);
    const char *path = scratch_write(folder, "company.pem", both, self->arena);
    scratch_write(folder, "README", "not a certificate", self->arena);
    stage_run(self, "b", "red", 0);
    assert_string_equal(proxy->configuration->trusted_cas, extra.certificate);
    assert_int_equal(unlink(path), 0);
    await_on(self, !proxy->configuration->trusted_cas[0]);
}

static void a_certificate_counts_however_it_was_saved(void **state)
{
    stage *self = *state;
    const char *folder = make_folder(self);
    const char *pem = authority(self).certificate;
    pd_autobuffer pd_buffer windows = {0};
    pd_buffer_append_text(&windows, "\xef\xbb\xbf");
    for (const char *c = pem; *c; c++)
        pd_buffer_printf(&windows, "%s%c", *c == '\n' ? "\r" : "", *c);
    scratch_write(folder, "windows.crt", pd_buffer_text(&windows), self->arena);

    BIO *in = BIO_new_mem_buf(pem, -1);
    BIO *der = BIO_new_file(pd_arena_format(self->arena, "%s/binary.CER", folder), "w");
    X509 *certificate = PEM_read_bio_X509(in, NULL, NULL, NULL);
    assert_int_equal(i2d_X509_bio(der, certificate), 1);
    X509_free(certificate);
    BIO_free(der);
    BIO_free(in);

    pd_cleanup(pd_trusted_cas_done) pd_trusted_cas cas;
    pd_error err;
    assert_ok(pd_trusted_cas_load(&cas, NULL, folder, &err), &err);
    assert_string_equal(pd_buffer_text(&cas.pem), pd_arena_format(self->arena, "%s%s", pem, pem));
    assert_false(pd_trusted_cas_review(&cas));
}

static void a_wrong_setting_is_named(void **state)
{
    stage *self = *state;
    const char *folder = self->peers->folder;
    char *cut = authority(self).certificate;
    memmove(cut + 93, cut + 158, strlen(cut + 158) + 1);
    const struct {
        gateway_settings settings;
        const char *expected;
    } cases[] = {
        {{.resolvers = "dns.test"}, "dns.resolvers: 'dns.test'"},
        {{.upstream_proxy = "socks5://proxy.test"}, "upstream.proxy: "},
        {{.closed_ranges = "203.0.113.0/24, 203.0.113.0/33"}, "closed_ranges: "},
        {{.system_cas = "/nonexistent"}, "upstream.system_cas: cannot open"},
        {{.extra_cas = scratch_write(folder, "empty", "", self->arena)}, "holds no certificate"},
        {{.extra_cas = scratch_write(folder, "cut", cut, self->arena)}, "damaged certificate"},
        {{.extra_cas = scratch_write(folder, "wide", "\xff\xfe", self->arena)}, "is UTF-16"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err;
        assert_null(surroundings_new(self->peers->loop, &cases[i].settings, NULL, NULL, &err));
        assert_contains(err.message, cases[i].expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_on_stage(settings_reach_the_proxy),
        cmocka_unit_test_on_stage(a_new_address_of_the_host_is_closed_without_the_scheduler),
        cmocka_unit_test_on_stage(extra_cas_come_and_go_with_their_files_and_keys_stay_behind),
        cmocka_unit_test_on_stage(a_certificate_counts_however_it_was_saved),
        cmocka_unit_test_on_stage(a_wrong_setting_is_named),
    };
    return stage_isolate() ? cmocka_run_group_tests(tests, NULL, NULL) : 0;
}
