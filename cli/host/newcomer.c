#include "cli/host/newcomer.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <netdb.h>
#include <string.h>

#include "common/base/random.h"
#include "common/rpc/identity.h"

enum { SUFFIX_LENGTH = 5, MAX_STEM = PD_MAX_HOST_ID - SUFFIX_LENGTH - 1 };

typedef struct addrinfo addrinfo;
PD_DEFINE_CLEANUP(addrinfo, freeaddrinfo)

char *newcomer_name(const char *machine_name, pd_arena *arena)
{
    char stem[MAX_STEM + 1] = "";
    size_t length = 0;
    for (const char *c = machine_name; *c && *c != '.' && length < MAX_STEM; c++) {
        if (isalnum((unsigned char)*c))
            stem[length++] = (char)tolower((unsigned char)*c);
        else if (length > 0 && stem[length - 1] != '-')
            stem[length++] = '-';
    }
    if (length > 0 && stem[length - 1] == '-')
        stem[length - 1] = '\0';
    char id[PD_ID_SIZE];
    pd_random_id(id);
    return pd_arena_format(arena, "%s-%.*s", *stem ? stem : "host", SUFFIX_LENGTH, id);
}

char *newcomer_address(const char *peers, pd_arena *arena, pd_error *err)
{
    char *peer = pd_arena_copy(arena, peers, strcspn(peers, ":,"));
    pd_auto(addrinfo) addrinfo *found = NULL;
    int problem = getaddrinfo(peer, "1", &(addrinfo){.ai_family = AF_INET}, &found);
    if (problem) {
        pd_error_set(err, PD_UNAVAILABLE, "", "cannot find the scheduler at %s: %s", peer,
                     gai_strerror(problem));
        return NULL;
    }
    struct sockaddr_in own = {0};
    pd_autoclose int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, found->ai_addr, found->ai_addrlen) < 0 ||
        getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}) < 0) {
        pd_error_set_errno(err, errno, "cannot reach the scheduler at %s", peer);
        return NULL;
    }
    char text[INET_ADDRSTRLEN];
    return pd_arena_strdup(arena, inet_ntop(AF_INET, &own.sin_addr, text, sizeof text));
}
