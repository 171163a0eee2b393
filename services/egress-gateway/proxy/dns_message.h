/* A guest's DNS queries, and the replies to them. */
#pragma once

#include <arpa/nameser.h>

#include "common/base/buffer.h"
#include "common/policy/match.h"

typedef struct dns_query {
    uint16_t id;
    uint16_t flags;
    uint16_t type;
    char name[PD_HOST_SIZE]; /* in normal form; empty if it is no host's name */
    uint8_t question[NS_MAXCDNAME + NS_QFIXEDSZ]; /* as sent, since clients compare the case */
    size_t question_size;
} dns_query;

#define DNS_IGNORE (-1)

/* Returns ns_r_noerror, the code to refuse it with, or DNS_IGNORE for a reply or a scrap. Nothing
 * after the question is read. */
int dns_query_parse(const uint8_t *message, size_t length, dns_query *query);

/* These append a reply of at most `limit` bytes, which is 512 or more. */

/* With as many of the addresses as fit. */
void dns_reply_write(const dns_query *query, int code, const uint32_t *addresses, size_t count,
                     uint32_t ttl, size_t limit, pd_buffer *out);
/* With the records of a server's reply to the same question, or marked as truncated. */
void dns_reply_pass_on(const dns_query *query, const uint8_t *reply, size_t length, size_t limit,
                       pd_buffer *out);
