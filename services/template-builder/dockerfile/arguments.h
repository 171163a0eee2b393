/* What follows each instruction's keyword. An error does not name the line or the instruction. */
#pragma once

#include "services/template-builder/dockerfile/lines.h"

struct instruction {
    const char *rest; /* after the keyword and the options */
    struct lines *lines;
    pd_arena *arena;
    struct step step;
    const char *stage_name; /* of a FROM */
};

typedef int argument_reader(struct instruction *instruction, pd_error *err);

argument_reader read_from, read_run, read_command, read_healthcheck, read_shell, read_copy,
    read_pairs, read_arguments, read_words, read_text;
