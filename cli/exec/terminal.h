/* The user's terminal, while a process in a sandbox has it. */
#pragma once

#include <stdbool.h>
#include <termios.h>

#include "paddock/v1/processes.pb-c.h"

typedef struct raw_terminal {
    bool active;
    struct termios saved;
} raw_terminal;

/* Passes every key on as it is typed. Does nothing if stdin is no terminal. */
raw_terminal terminal_make_raw(void);
void terminal_restore(raw_terminal *terminal);

/* 80 by 24 if it is unknown. */
Paddock__V1__TerminalSize terminal_size(void);
