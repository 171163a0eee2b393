/* The single values of a policy, as users write them. */
#pragma once

#include "common/base/reason.h"
#include "common/policy/match.h"
#include "paddock/v1/network.pb-c.h"

#define pd_policy_invalid(err, ...)                                                                \
    pd_fail_reason(err, PD_INVALID_ARGUMENT, PD_REASON_POLICY_INVALID, __VA_ARGS__)

/* Points `*text` at its normal form, in `arena`, or fails with a message that shows the right one.
 */
typedef int pd_form(char **text, pd_arena *arena, pd_error *err);

pd_form pd_form_host;   /* "example.com", "*.example.com" or "*" */
pd_form pd_form_cidr;   /* a lone address has no "/32" */
pd_form pd_form_ports;  /* "443" or "8000-8099" */
pd_form pd_form_method; /* in upper case */
pd_form pd_form_path;   /* a pattern */
pd_form pd_form_header; /* in lower case; not one that frames or routes a request */
pd_form pd_form_header_value;
pd_form pd_form_rule_name;
pd_form pd_form_set_name;
pd_form pd_form_secret_name;

/* Checks a rule's values, and that they make sense together. It leaves the name alone. */
int pd_rule_normalize(Paddock__V1__NetworkRule *rule, pd_arena *arena, pd_error *err);

typedef struct pd_port_range {
    uint16_t first;
    uint16_t last;
} pd_port_range;

int pd_port_range_parse(const char *text, pd_port_range *range, pd_error *err);

/* Whether it is the usual port of a protocol other than HTTP, such as SSH or Postgres. */
bool pd_port_is_not_http(uint16_t port);

/* Whether `text` was meant as an address or a range, be it a valid one or not. */
bool pd_looks_like_address(const char *text);
bool pd_looks_like_ipv6(const char *text);
