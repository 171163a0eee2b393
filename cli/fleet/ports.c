#include "cli/fleet/ports.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/random.h"

/* Below the range from which Linux numbers outgoing connections, one of which could otherwise take
 * the port of a member while that is down. */
enum { FIRST_PORT = 20000, PORT_COUNT = 12768, MAX_TRIES = 1000 };

bool port_is_free(int port)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {INADDR_ANY}};
    pd_autoclose int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
           bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

int check_own_address(const char *text, pd_error *err)
{
    struct sockaddr_in address = {AF_INET};
    if (inet_pton(AF_INET, text, &address.sin_addr) != 1 || address.sin_addr.s_addr == INADDR_ANY)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "--address: '%s' is not an IPv4 address at which others reach this machine",
                       text);
    pd_autoclose int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return pd_fail_errno(err, errno, "cannot listen at %s; is its interface up?", text);
    return 0;
}

int port_listeners(int port)
{
    /* The local port, no remote end, and the state LISTEN. */
    pd_autofree char *row = pd_format(":%04X 00000000:0000 0A ", port);
    pd_autofree char *line = NULL;
    FILE *table = fopen("/proc/net/tcp", "re");
    if (!table)
        return 0;
    int count = 0;
    for (size_t size = 0; getline(&line, &size, table) > 0;)
        count += strstr(line, row) != NULL;
    fclose(table);
    return count;
}

static int unused_port(const fleet_settings *settings, pd_error *err)
{
    for (int try = 0; try < MAX_TRIES; try++) {
        uint32_t random;
        pd_random_bytes(&random, sizeof random);
        int port = FIRST_PORT + (int)(random % PORT_COUNT);
        bool ours = false;
        for (size_t i = 0; i < PD_COUNT(settings->ports); i++)
            ours |= settings->ports[i] == port;
        if (!ours && port_is_free(port))
            return port;
    }
    return pd_fail(err, PD_UNAVAILABLE, "found no free port from %d to %d", FIRST_PORT,
                   FIRST_PORT + PORT_COUNT - 1);
}

int pick_ports(fleet_settings *settings, bool may_move, pd_error *err)
{
    for (int i = 0; i < (int)PD_COUNT(settings->ports); i++) {
        if (!fleet_uses_port(settings, i))
            continue;
        int port = settings->ports[i];
        bool clashes = i != PORT_GATEWAY && may_move &&
                       (port == settings->ports[PORT_GATEWAY] || !port_is_free(port));
        if ((!port || clashes) && (settings->ports[i] = unused_port(settings, err)) < 0)
            return -1;
    }
    return 0;
}
