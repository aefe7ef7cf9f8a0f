#pragma once

#include "cli/command.h"

/* Prints the man page on standard output. `commands` is terminated by nullptr. */
void reference_print_man_page(const struct command *const *commands);
