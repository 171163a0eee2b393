#include "services/egress-gateway/proxy/packet.h"

#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include "common/base/buffer.h"
#include "common/base/random.h"

/* What fits the guest's MTU of 1500. */
enum { FRAGMENT_SIZE = 1480, FRAGMENT_UNIT = 8 };

static uint32_t add_up(uint32_t sum, const void *data, size_t length)
{
    const uint8_t *bytes = data;
    for (size_t i = 0; i < length; i++)
        sum += i % 2 ? bytes[i] : (uint32_t)bytes[i] << 8;
    return sum;
}

/* In network order, and never zero, which in UDP means that there is none. */
static uint16_t checksum(uint32_t sum)
{
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return sum == UINT16_MAX ? UINT16_MAX : htons((uint16_t)~sum);
}

static struct iphdr ip_header(uint8_t protocol, uint32_t source, uint32_t destination)
{
    return (struct iphdr){.version = IPVERSION,
                          .ihl = sizeof(struct iphdr) / 4,
                          .ttl = IPDEFTTL,
                          .protocol = protocol,
                          .saddr = htonl(source),
                          .daddr = htonl(destination)};
}

/* The kernel fills in the length, the header's checksum, and an id that is zero. */
static void send_packet(int raw_fd, datagram_ends ends, uint8_t protocol, const uint8_t *payload,
                        size_t length)
{
    struct iphdr header = ip_header(protocol, ends.remote.address, ends.guest.address);
    struct sockaddr_in to = socket_address_of((endpoint){ends.guest.address});
    while (length > FRAGMENT_SIZE && header.id == 0)
        pd_random_bytes(&header.id, sizeof header.id);
    for (size_t at = 0; at < length; at += FRAGMENT_SIZE) {
        size_t size = PD_MIN(length - at, (size_t)FRAGMENT_SIZE);
        header.frag_off = htons((uint16_t)(at / FRAGMENT_UNIT | (at + size < length ? IP_MF : 0)));
        struct iovec parts[] = {{&header, sizeof header}, {(void *)(payload + at), size}};
        struct msghdr message = {&to, sizeof to, parts, PD_COUNT(parts)};
        if (sendmsg(raw_fd, &message, MSG_DONTWAIT) < 0)
            return;
    }
}

void packet_send_reply(int raw_fd, datagram_ends ends, const void *data, size_t length)
{
    struct udphdr header = {.source = htons(ends.remote.port),
                            .dest = htons(ends.guest.port),
                            .len = htons((uint16_t)(sizeof header + length))};
    const uint32_t pseudo_header[] = {htonl(ends.remote.address), htonl(ends.guest.address),
                                      htonl(IPPROTO_UDP << 16 | ntohs(header.len))};
    uint32_t sum = add_up(add_up(0, pseudo_header, sizeof pseudo_header), &header, sizeof header);
    header.check = checksum(add_up(sum, data, length));
    pd_autobuffer pd_buffer payload = {0};
    pd_buffer_append(&payload, &header, sizeof header);
    pd_buffer_append(&payload, data, length);
    send_packet(raw_fd, ends, IPPROTO_UDP, payload.data, payload.length);
}

void packet_send_refusal(int raw_fd, datagram_ends ends)
{
    struct {
        struct icmphdr icmp;
        struct iphdr ip;
        struct udphdr udp;
    } payload = {
        {.type = ICMP_DEST_UNREACH, .code = ICMP_PORT_UNREACH},
        ip_header(IPPROTO_UDP, ends.guest.address, ends.remote.address),
        {.source = htons(ends.guest.port),
         .dest = htons(ends.remote.port),
         .len = htons(sizeof payload.udp)},
    };
    payload.ip.tot_len = htons(sizeof payload.ip + sizeof payload.udp);
    payload.ip.check = checksum(add_up(0, &payload.ip, sizeof payload.ip));
    payload.icmp.checksum = checksum(add_up(0, &payload, sizeof payload));
    send_packet(raw_fd, ends, IPPROTO_ICMP, (const uint8_t *)&payload, sizeof payload);
}
