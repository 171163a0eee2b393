/* The answer to one of a guest's DNS queries. Only a name that policy allows is asked outside, and
 * of the guest's message only that name and the type are used. */
#pragma once

#include "services/egress-gateway/proxy/guest.h"

typedef struct dns_answer dns_answer;

/* `reply` lasts until this returns, and is empty if the message deserves none. */
typedef void dns_answered(void *user, const pd_buffer *reply);

/* `answered` runs later, with a reply of at most `limit` bytes; and then the answer is over. */
dns_answer *dns_answer_start(guest *from, const uint8_t *message, size_t length, size_t limit,
                             dns_answered *answered, void *user);
/* Only before `answered` has run. Accepts NULL. */
void dns_answer_cancel(dns_answer *answer);
