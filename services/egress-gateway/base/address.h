/* IPv4 addresses, which are in host order throughout the proxy. */
#pragma once

#include <arpa/inet.h>
#include <stdbool.h>

typedef struct endpoint {
    uint32_t address;
    uint16_t port;
} endpoint;

/* Returned by value, so that `dotted(address).text` can be an argument. */
typedef struct dotted_quad {
    char text[INET_ADDRSTRLEN];
} dotted_quad;

static inline dotted_quad dotted(uint32_t address)
{
    dotted_quad quad;
    inet_ntop(AF_INET, &(struct in_addr){htonl(address)}, quad.text, sizeof quad.text);
    return quad;
}

static inline bool address_parse(const char *text, uint32_t *address)
{
    struct in_addr parsed = {0};
    bool valid = inet_pton(AF_INET, text, &parsed) == 1;
    *address = ntohl(parsed.s_addr);
    return valid;
}

static inline bool address_is_among(uint32_t address, const uint32_t *addresses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (addresses[i] == address)
            return true;
    return false;
}

static inline endpoint endpoint_from(const struct sockaddr_in *socket_address)
{
    return (endpoint){ntohl(socket_address->sin_addr.s_addr), ntohs(socket_address->sin_port)};
}

static inline struct sockaddr_in socket_address_of(endpoint at)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(at.port), .sin_addr = {htonl(at.address)}};
}
