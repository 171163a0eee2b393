/* The resolver and the interception CA, on the layouts of real images. Each test's folder is its
 * root. */
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "services/guest-agent/egress/layout.h"
#include "services/guest-agent/egress/resolver.h"
#include "services/guest-agent/egress/trust.h"
#include "tests/unit/scratch.h"

#define PEM(text) "-----BEGIN CERTIFICATE-----\n" text "\n-----END CERTIFICATE-----\n"
#define FIRST PEM("first")
#define SECOND PEM("second")
#define IMAGES PEM("of the image")
#define HOSTS PEM("of the host")
#define DEBIAN_BUNDLE "/etc/ssl/certs/ca-certificates.crt"
#define RHEL_BUNDLE "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"
#define OUR_RESOLVER "nameserver 169.254.0.1\n"

static int real_root = -1;
static pd_arena arena;

static void enter(void **state)
{
    real_root = open("/", O_PATH | O_CLOEXEC);
    if (geteuid() != 0) {
        print_message("skipped: only root can change its root folder\n");
        skip();
    }
    assert_int_equal(chroot(*state), 0);
}

static int leave(void **state)
{
    if (fchdir(real_root) < 0 || (geteuid() == 0 && chroot(".") < 0))
        return -1;
    pd_close(&real_root);
    pd_arena_done(&arena);
    return scratch_teardown(state);
}

static const char *with_folder(const char *path)
{
    assert_int_equal(pd_directory_make(dirname(pd_arena_strdup(&arena, path)), 0755, NULL), 0);
    return path;
}

static void put(const char *path, const char *text)
{
    assert_int_equal(
        pd_file_replace(AT_FDCWD, with_folder(path), text, strlen(text), 0444, false, NULL), 0);
}

static void put_link(const char *path, const char *target)
{
    assert_int_equal(symlink(target, with_folder(path)), 0);
}

static const char *contents(const char *path)
{
    pd_autobuffer pd_buffer text = {0};
    pd_error err;
    assert_ok(pd_file_read(AT_FDCWD, path, PD_MIB, &text, &err), &err);
    return pd_arena_strdup(&arena, pd_buffer_text(&text));
}

static int install(const char *certificate, pd_error *err)
{
    InstallTrustRequest kit = PADDOCK__INTERNAL__V1__INSTALL_TRUST_REQUEST__INIT;
    kit.certificate = (char *)certificate;
    kit.subject_hash = "0123abcd";
    kit.public_roots = HOSTS;
    kit.java_truststore = (ProtobufCBinaryData){strlen(certificate), (uint8_t *)certificate};
    return trust_install(&kit, err);
}

static void an_image_without_cas_gets_the_hosts(void **state)
{
    enter(state);
    assert_false(trust_is_installed());
    assert_int_equal(install(FIRST, NULL), 0);
    assert_true(trust_is_installed());
    assert_string_equal(contents(OWN_BUNDLE), HOSTS FIRST);
    assert_string_equal(contents(DEBIAN_BUNDLE), HOSTS FIRST);
    assert_string_equal(contents("/etc/ssl/certs/0123abcd.0"), FIRST);
    assert_contains(contents(OWN_ENVIRONMENT), "NODE_EXTRA_CA_CERTS=" OWN_AUTHORITY "\n");
}

static void another_ca_replaces_the_first_on_alpine(void **state)
{
    enter(state);
    const char *certifi = "/usr/local/lib/python3.12/site-packages/certifi/cacert.pem";
    put(DEBIAN_BUNDLE, IMAGES);
    put_link("/etc/ssl/cert.pem", "certs/ca-certificates.crt");
    put(certifi, "no line end");
    for (int round = 0; round < 2; round++) {
        assert_int_equal(install(FIRST, NULL), 0);
        assert_string_equal(contents("/etc/ssl/cert.pem"), IMAGES FIRST);
        assert_string_equal(contents(certifi), "no line end\n" FIRST);
    }

    put(DEBIAN_BUNDLE, FIRST IMAGES FIRST PEM("of the user"));
    assert_int_equal(install(SECOND, NULL), 0);
    assert_string_equal(contents("/etc/ssl/cert.pem"), IMAGES PEM("of the user") SECOND);
    assert_string_equal(contents(OWN_BUNDLE), contents(DEBIAN_BUNDLE));
    assert_string_equal(contents(certifi), "no line end\n" SECOND);
    const char *const copies[] = {OWN_AUTHORITY, OWN_TRUSTSTORE, "/etc/ssl/certs/0123abcd.0",
                                  "/usr/local/share/ca-certificates/paddock-interception.crt"};
    for (size_t i = 0; i < PD_COUNT(copies); i++)
        assert_string_equal(contents(copies[i]), SECOND);
}

static void rhel_keeps_its_links_and_modes(void **state)
{
    enter(state);
    put(RHEL_BUNDLE, IMAGES);
    put_link("/etc/pki/tls/certs/ca-bundle.crt", RHEL_BUNDLE);
    put_link("/etc/ssl/certs", "../pki/tls/certs");
    with_folder("/etc/pki/ca-trust/source/anchors/any");
    assert_int_equal(install(FIRST, NULL), 0);
    assert_string_equal(contents("/etc/pki/ca-trust/source/anchors/paddock-interception.crt"),
                        FIRST);
    assert_string_equal(contents(RHEL_BUNDLE), IMAGES FIRST);
    struct stat status;
    assert_int_equal(stat(RHEL_BUNDLE, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0444);

    put(RHEL_BUNDLE, "rebuilt");
    assert_string_equal(contents("/etc/ssl/certs/ca-bundle.crt"), "rebuilt");
    assert_string_equal(contents(OWN_BUNDLE), "rebuilt");
}

static void one_obstacle_does_not_stop_the_rest(void **state)
{
    enter(state);
    put(DEBIAN_BUNDLE, IMAGES);
    put("/usr/local", "a file");
    put(OWN_AUTHORITY, "\n");
    assert_int_equal(mkfifo("/etc/ssl/cert.pem", 0644), 0);
    pd_error err;
    assert_int_equal(install(FIRST, &err), -1);
    assert_contains(err.message, "/usr/local/share");
    assert_true(trust_is_installed());
    assert_string_equal(contents(OWN_BUNDLE), IMAGES FIRST);
}

static void the_resolver_is_set_once_and_then_the_users(void **state)
{
    enter(state);
    put("/etc/resolv.conf", "nameserver 127.0.0.53\n");
    assert_int_equal(resolver_set(NULL), 0);
    assert_string_equal(contents("/etc/resolv.conf"), OUR_RESOLVER);

    put("/etc/resolv.conf", "search a.test\n");
    assert_int_equal(resolver_set(NULL), 0);
    assert_string_equal(contents("/etc/resolv.conf"), "search a.test\n");

    assert_int_equal(unlink("/etc/resolv.conf"), 0);
    put_link("/etc/resolv.conf", "../run/systemd/resolve/stub-resolv.conf");
    assert_int_equal(resolver_set(NULL), 0);
    assert_string_equal(contents("/etc/resolv.conf"), OUR_RESOLVER);

    assert_int_equal(pd_tree_remove(AT_FDCWD, "/etc", NULL), 0);
    assert_int_equal(resolver_set(NULL), 0);
    assert_string_equal(contents("/etc/resolv.conf"), OUR_RESOLVER);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, scratch_setup, leave)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_image_without_cas_gets_the_hosts),
        TEST(another_ca_replaces_the_first_on_alpine),
        TEST(rhel_keeps_its_links_and_modes),
        TEST(one_obstacle_does_not_stop_the_rest),
        TEST(the_resolver_is_set_once_and_then_the_users),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
