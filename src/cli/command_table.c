#include "cli/command_table.h"

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/help.h"
#include "cli/reference_bash.h"
#include "cli/reference_keys.h"
#include "cli/reference_man.h"

#include <string.h>

/* These two commands print the table, so they are defined with it. */
static bool run_help_command(struct context *, const struct arguments *arguments,
                             struct error *error)
{
    if (!arguments->operand) {
        help_print_overview(commands);
        return true;
    }
    const struct command *command = command_find(arguments->operand, error);
    if (command)
        help_print_command(command);
    return command != nullptr;
}

static const struct command help_command = {
    .name = "help",
    .summary = "list the commands, or describe one",
    .operand = "[COMMAND]",
    .is_local = true,
    .run = run_help_command,
};

static bool run_reference_command(struct context *, const struct arguments *arguments,
                                  struct error *error)
{
    const char *page = arguments->operand;
    if (strcmp(page, "keys") == 0)
        reference_print_keys();
    else if (strcmp(page, "man") == 0)
        reference_print_man_page(commands);
    else if (strcmp(page, "bash") == 0)
        reference_print_completion(commands);
    else
        return fail(error, STATUS_INVALID, "'%.80s' is not one of keys|man|bash", page);
    return true;
}

static const struct command reference_command = {
    .name = "reference",
    .summary = "print the key reference, the man page or the bash completion",
    .details = "They are in Markdown, roff and bash. 'make install' installs the last two.",
    .operand = "keys|man|bash",
    .is_local = true,
    .run = run_reference_command,
};

/* clang-format off */
const struct command *const commands[] = {
    &reconstruct_command,
    &center_command,
    &sweep_command,
    &inspect_command,
    &devices_command,
    &phantom_command,
    &serve_command,
    &submit_command,
    &status_command,
    &stop_command,
    &bench_command,
    &reference_command,
    &help_command,
    nullptr
};
/* clang-format on */

const struct command *command_find(const char *name, struct error *error)
{
    const struct command *nearest = &help_command;
    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        if (text_get_edit_distance(name, (*command)->name) <
            text_get_edit_distance(name, nearest->name))
            nearest = *command;
    }
    if (text_get_edit_distance(name, nearest->name) <= 2)
        error_set(error, STATUS_INVALID, "unknown command %.80s; the nearest is %s", name,
                  nearest->name);
    else
        error_set(error, STATUS_INVALID,
                  "unknown command %.80s; a command such as reconstruct comes first, and "
                  "'tomolith --help' lists them",
                  name);
    return nullptr;
}
