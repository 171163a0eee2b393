#include "services/template-builder/oci/report.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/text.h"

void report_defuse(char *text)
{
    pd_utf8_repair(text);
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] < 0xa0) /* U+0080 to U+009F */
            at[0] = at[1] = '?';
        if (*at < ' ' || *at == 0x7f)
            *at = '?';
    }
}

void image_report(const image_request *request, const char *format, ...)
{
    if (!request->report)
        return;
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    report_defuse(line);
    request->report(request->user, line);
}
