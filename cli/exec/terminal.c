#include "cli/exec/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { DEFAULT_COLUMNS = 80, DEFAULT_ROWS = 24 };

raw_terminal terminal_make_raw(void)
{
    raw_terminal terminal = {0};
    if (tcgetattr(STDIN_FILENO, &terminal.saved) < 0)
        return terminal;
    struct termios raw = terminal.saved;
    cfmakeraw(&raw);
    terminal.active = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
    return terminal;
}

void terminal_restore(raw_terminal *terminal)
{
    if (terminal->active)
        tcsetattr(STDIN_FILENO, TCSANOW, &terminal->saved);
    terminal->active = false;
}

Paddock__V1__TerminalSize terminal_size(void)
{
    struct winsize window = {0};
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &window) < 0)
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    Paddock__V1__TerminalSize size = PADDOCK__V1__TERMINAL_SIZE__INIT;
    size.columns = window.ws_col ? window.ws_col : DEFAULT_COLUMNS;
    size.rows = window.ws_row ? window.ws_row : DEFAULT_ROWS;
    return size;
}
