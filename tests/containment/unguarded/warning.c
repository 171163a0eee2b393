/* In every unguarded program. The suite also tells such programs by these words. */
#include <stdio.h>

__attribute__((constructor)) static void warn(void)
{
    (void)fputs("This program was built with its guards off, and is only for tests.\n", stderr);
}
