#include "cli/help.h"

#include "base/text.h"
#include "cli/arguments.h"

#include <stdio.h>
#include <string.h>

constexpr int LINE_WIDTH = 80;
constexpr int HELP_INDENT = 8;

struct synopsis help_get_synopsis(const struct command *command)
{
    struct synopsis synopsis;
    text_format(synopsis.text, sizeof synopsis.text, "%s%s%s%s%s", command->operand ? " " : "",
                command->operand ? command->operand : "",
                command->takes_job ? " [JOB.yaml] [-i SCAN] [-o OUT] [-c CENTER]" : "",
                command->takes_job || command->sections ? " [--KEY VALUE]..." : "",
                command->flags ? " [FLAG]..." : "");
    return synopsis;
}

static void print_wrapped(const char *text, int indent)
{
    for (int column = 0; *text; text += strspn(text, " ")) {
        const int length = (int)strcspn(text, " ");
        if (column > 0 && column + 1 + length > LINE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", column ? 1 : indent, "", length, text);
        text += length;
    }
    putchar('\n');
}

static void print_option(struct option_text option)
{
    printf("  ");
    if (option.letter)
        printf("-%c, ", option.letter);
    printf("--%s%s%s", option.name, *option.value.text ? " " : "", option.value.text);
    if (option.default_value)
        printf("  (%s)", option.default_value);
    putchar('\n');
    print_wrapped(option.help, HELP_INDENT);
}

void help_print_overview(const struct command *const *commands)
{
    puts("Usage: tomolith COMMAND [ARGUMENT]...\n"
         "Reconstructs parallel-beam tomography, on one machine or under mpirun or srun.\n");
    for (const struct command *const *command = commands; *command; command++)
        printf("  %-13s%s\n", (*command)->name, (*command)->summary);
    puts("\nFor example: tomolith reconstruct -i scan.h5 -o volume.h5\n"
         "'tomolith COMMAND --help' describes a command; --version gives the version.");
}

void help_print_command(const struct command *command)
{
    printf("Usage: tomolith %s%s\n  %s\n", command->name, help_get_synopsis(command).text,
           command->summary);
    if (command->details) {
        putchar('\n');
        print_wrapped(command->details, 0);
    }
    if (command->flags)
        puts("\nFlags:");
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        print_option(option_from_flag(flag));
    if (command->takes_job || command->sections)
        puts("\nKeys, with their defaults in brackets:");
    for (size_t i = 0; i < JOB_KEY_COUNT; i++)
        if (command_takes_key(command, &job_keys[i]))
            print_option(option_from_key(&job_keys[i]));
}
