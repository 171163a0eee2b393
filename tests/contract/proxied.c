/* Real clients in a guest, through the real egress proxy. */
#include "tests/contract/outside.h"
#include "tests/contract/tests.h"

#define WITH_KEY "-H 'Authorization: Bearer " SECRET_PLACEHOLDER "' "
#define OPEN_URL "https://" OPEN_HOST "/"

void test_egress_is_governed(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    outside *world = outside_start(one);
    guest_install_trust(one, outside_kit(world));
    const char *output = guest_shell(one, "curl -sS -w '(%{http_code})\\n' " WITH_KEY OPEN_URL
                                          " https://" KEYED_HOST "/ https://other.test/");
    print_message("%s", output);
    /* The server repeats the header, and the proxy blots the value out. */
    assert_contains(output, "anonymous [Bearer " SECRET_PLACEHOLDER "]\n(200)\nknown [Bearer ****");
    assert_null(strstr(output, SECRET_VALUE));
    assert_contains(strstr(output, "****"), "--allow other.test");
    assert_string_equal(strrchr(output, '('), "(403)\n");
    assert_int_equal(outside_request_count(world), 2);
    outside_await_log(world, "VERDICT_ALLOWED " OPEN_HOST " 200 -");
    outside_await_log(world, "VERDICT_ALLOWED " KEYED_HOST " 200 " SECRET_NAME);
    outside_await_log(world, "VERDICT_DENIED other.test 403 -");
}

static void assert_reaches(guest *one, const char *script)
{
    assert_string_equal(guest_shell(one, script), "anonymous []\n");
}

void test_clients_trust_the_interception_ca(void **state)
{
    (void)state;
    guest *one = guest_restore(&the_snapshot);
    guest_need(one, "node python3 sudo update-ca-certificates wget");
    outside *world = outside_start(one);
    assert_contains(guest_shell(one, "! curl -sS " OPEN_URL), "certificate");
    guest_install_trust(one, outside_kit(world));

    assert_reaches(one, "wget -qO- " OPEN_URL);
    assert_reaches(one, "env -i /usr/bin/python3 -c 'import urllib.request as r; "
                        "print(r.urlopen(\"" OPEN_URL "\").read().decode(), end=\"\")'");
    /* Both bring CAs of their own, and sudo clears the environment. */
    assert_reaches(one, "sudo -u user python3 -c 'from pip._vendor import requests; "
                        "print(requests.get(\"" OPEN_URL "\").text, end=\"\")'");
    assert_reaches(one, "sudo -u user node --use-bundled-ca -e "
                        "'https.get(\"" OPEN_URL "\", answer => answer.pipe(process.stdout))'");

    /* With few roots, rebuilding the bundle takes seconds in emulation. */
    assert_contains(guest_shell(one, "head -1 /usr/local/share/ca-certificates/*.crt; "
                                     "sed -i '15,$d' /etc/ca-certificates.conf; "
                                     "rm -r /etc/ssl/certs/*; update-ca-certificates"),
                    "done.");
    assert_reaches(one, "curl -sS " OPEN_URL);

    /* An image without any CAs gets the host's, for what the proxy does not open. */
    assert_contains(guest_shell(one, "! curl -sS https://" PINNED_HOST), "certificate");
    guest_shell(one, "rm -r /etc/ssl/certs");
    guest_install_trust(one, outside_kit(world));
    assert_reaches(one, "curl -sS https://" PINNED_HOST);
    assert_reaches(one, "curl -sS " OPEN_URL);
}
