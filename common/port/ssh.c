#include "common/port/ssh.h"

#include <string.h>

#include "common/base/text.h"

/* An RSA key of 16,384 bits takes under 3,000. */
enum { MAX_KEY_LENGTH = 4096 };

size_t pd_ssh_key_length(const char *line)
{
    size_t type = strspn(line, PD_LOWER_CASE_AND_DIGITS "-.@");
    if (!(pd_text_after(line, "ssh-") || pd_text_after(line, "ecdsa-") ||
          pd_text_after(line, "sk-")) ||
        !pd_text_after(line + type, " AAAA"))
        return 0;
    size_t length = type + 1 + strspn(line + type + 1, PD_LETTERS_AND_DIGITS "+/=");
    return length <= MAX_KEY_LENGTH && strchr(" \t\r\n", line[length]) ? length : 0;
}

int pd_ssh_check_user(const char *name, pd_error *err)
{
    if (!*name || *name == '-' || name[strspn(name, PD_LETTERS_AND_DIGITS "._-")])
        return pd_fail(err, PD_INVALID_ARGUMENT, "SSH cannot log in a user with the name '%.64s'",
                       name);
    return 0;
}
