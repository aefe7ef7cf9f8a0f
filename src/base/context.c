#include "base/context.h"

#include <stdarg.h>
#include <stdio.h>

void log_message(const struct context *context, enum log_level level, const char *format, ...)
{
    if (!context->log)
        return;
    char message[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    context->log(context->log_data, level, message);
}
