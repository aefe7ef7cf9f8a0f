#pragma once

#include "cli/command.h"

/* In the order of the help; terminated by nullptr. */
extern const struct command *const commands[];

const struct command *command_find(const char *name, struct error *error);
