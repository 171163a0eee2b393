#include "common/base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log_record.h"
#include "common/base/request_id.h"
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

static void append_escaped(pd_buffer *line, const char *text, bool quoted)
{
    for (; *text; text++) {
        unsigned char c = (unsigned char)*text;
        if (c == '\n')
            pd_buffer_append_text(line, "\\n");
        else if (c < 0x20 || c == 0x7f)
            pd_buffer_printf(line, "\\u%04x", c);
        else if (c == '\\' || (c == '"' && quoted))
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

static void append_field(pd_buffer *line, const char *name, const char *value)
{
    if (pd_text_empty(value))
        return;
    pd_autofree char *text = pd_strdup(value);
    pd_utf8_repair(text);
    bool json = settings.format == PD_LOG_JSON;
    const char *quote = json || strpbrk(text, " \"=") ? "\"" : "";
    pd_buffer_printf(line, json ? ",\"%s\":%s" : " %s=%s", name, quote);
    append_escaped(line, text, true);
    pd_buffer_append_text(line, quote);
}

void pd_log_record(pd_log_level level, const char *message, const pd_log_field *fields)
{
    if (level < settings.level)
        return;
    char now[40];
    format_now(now, sizeof now);
    bool json = settings.format == PD_LOG_JSON;
    pd_autobuffer pd_buffer line = {0};
    pd_buffer_printf(&line,
                     json ? "{\"time\":\"%s\",\"level\":\"%s\",\"program\":\"%s\",\"message\":\""
                          : "%s %s %s: ",
                     now, pd_log_level_name(level), settings.program);
    append_escaped(&line, message, json);
    pd_buffer_append_text(&line, json ? "\"" : "");
    for (; fields && fields->name; fields++)
        append_field(&line, fields->name, fields->value);
    append_field(&line, "request_id", pd_request_id_current()->text);
    pd_buffer_append_text(&line, json ? "}\n" : "\n");
    pd_write_all(STDERR_FILENO, line.data, line.length, NULL);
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
    pd_log_record(level, message, NULL);
}
