#pragma once

#include "cli/command.h"

/* Prints the bash completion on standard output. `commands` is terminated by nullptr. */
void reference_print_completion(const struct command *const *commands);
