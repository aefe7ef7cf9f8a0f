/* Help for a terminal, on standard output. */
#pragma once

#include "cli/command.h"

void help_print_overview(const struct command *const *commands);
void help_print_command(const struct command *command);

/* What follows "tomolith NAME" in a synopsis. */
struct synopsis {
    char text[256];
};
struct synopsis help_get_synopsis(const struct command *command);
