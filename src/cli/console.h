/* Messages on standard error. All ranks but 0 are muted. */
#pragma once

#include "base/context.h"
#include "base/error.h"

void console_mute();

/* A context's log callback. Progress overwrites one line on a terminal, and is written once a
 * minute to a file. */
void console_log(void *log_data, enum log_level level, const char *message);

void console_print_error(const struct error *error);
