#include "common/base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"

static struct {
    const char *program;
    pd_log_level level;
    pd_log_format format;
} settings = {"paddock", PD_LOG_INFO, PD_LOG_TEXT};

void pd_log_setup(const char *program, pd_log_level level, pd_log_format format)
{
    settings.program = program;
    settings.level = level;
    settings.format = format;
}

pd_log_level pd_log_threshold(void)
{
    return settings.level;
}

const char *pd_log_level_name(pd_log_level level)
{
    static const char *const names[] = {"debug", "info", "warn", "error"};
    return names[level];
}

static void append_escaped(pd_buffer *line, const char *text)
{
    for (; *text; text++) {
        unsigned char c = (unsigned char)*text;
        if (c == '\n')
            pd_buffer_append_text(line, "\\n");
        else if (c < 0x20 || c == 0x7f)
            pd_buffer_printf(line, "\\u%04x", c);
        else if (c == '\\' || (c == '"' && settings.format == PD_LOG_JSON))
            pd_buffer_printf(line, "\\%c", c);
        else
            pd_buffer_append(line, text, 1);
    }
}

static void format_now(char *out, size_t size)
{
    int64_t now = pd_wall_ms();
    struct tm parts;
    gmtime_r(&(time_t){now / 1000}, &parts);
    size_t length = strftime(out, size, "%Y-%m-%dT%H:%M:%S", &parts);
    pd_text_format(out + length, size - length, ".%03dZ", (int)(now % 1000));
}

void pd_log(pd_log_level level, const char *format, ...)
{
    if (level < settings.level)
        return;

    char message[2048];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    pd_utf8_repair(message);

    char now[40];
    format_now(now, sizeof now);
    bool json = settings.format == PD_LOG_JSON;
    pd_autobuffer pd_buffer line = {0};
    pd_buffer_printf(&line,
                     json ? "{\"time\":\"%s\",\"level\":\"%s\",\"program\":\"%s\",\"message\":\""
                          : "%s %s %s: ",
                     now, pd_log_level_name(level), settings.program);
    append_escaped(&line, message);
    pd_buffer_append_text(&line, json ? "\"}\n" : "\n");
    pd_write_all(STDERR_FILENO, line.data, line.length, NULL);
}
