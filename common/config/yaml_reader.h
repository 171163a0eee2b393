/* YAML or JSON that a person wrote, event by event, so that nothing in it can expand. Errors name
 * what editors and web pages bring in, which libyaml's own words would not. */
#pragma once

#include <yaml.h>

#include "common/base/error.h"

#define PD_YAML_QUOTE_WILDCARDS "put a wildcard in quotes, as in \"*.example.com\""

typedef struct pd_yaml_reader {
    yaml_parser_t parser;
    const char *text;
    yaml_event_t event; /* the present one */
    size_t line;        /* of that event, or of the cause of a failure */
} pd_yaml_reader;

/* `text` has a NUL after its `length` bytes, and outlives the reader. */
void pd_yaml_reader_init(pd_yaml_reader *reader, const char *text, size_t length);
/* A zeroed reader is fine. */
void pd_yaml_reader_done(pd_yaml_reader *reader);

/* Moves on to the next event. A scalar is then UTF-8 without a NUL. No error quotes the text. */
int pd_yaml_advance(pd_yaml_reader *reader, pd_error *err);

/* The text of the present event, which is a scalar. */
const char *pd_yaml_scalar(const pd_yaml_reader *reader);
/* Whether the present event is a value that was left out, `~` or `null`. */
bool pd_yaml_at_null(const pd_yaml_reader *reader);
