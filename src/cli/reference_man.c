#include "cli/reference_man.h"

#include "cli/arguments.h"
#include "cli/help.h"

#include <stdio.h>

static const char HEADER[] =
    ".TH TOMOLITH 1 \"\" \"" PACKAGE_STRING "\" \"User Commands\"\n"
    ".nh\n.ad l\n"
    ".SH NAME\n"
    "tomolith \\- parallel-beam tomographic reconstruction\n"
    ".SH SYNOPSIS\n"
    "[\\fBmpirun\\fR ...] \\fBtomolith\\fR \\fICOMMAND\\fR [\\fIARGUMENT\\fR]...\n"
    ".SH DESCRIPTION\n"
    "Turns a beamline's projections into a volume, on OpenCL devices, with any number of ranks.\n"
    "Results go to standard output, progress and messages to standard error.\n"
    ".SH COMMANDS\n";

static const char KEYS_INTRODUCTION[] =
    ".SH KEYS\n"
    "Each key can be set in a YAML job file, under its section, or by a flag, which overrides it.\n"
    "Relative paths in a job file resolve against that file's directory.\n"
    "Lists have commas between their items, and \\fBnull\\fR restores a default.\n"
    "Ranges are half-open, start at 0 and count unbinned detector pixels.\n"
    "A \\fISOURCE\\fR is a dataset of the scan (/path), a dataset of another file\n"
    "(other.h5::/path) or a pattern of frame files.\n";

static const char FOOTER[] =
    ".SH EXIT STATUS\n"
    ".TP\n.B 0\nDone.\n"
    ".TP\n.B 2\nInvalid usage, job or input.\n"
    ".TP\n.B 75\nStopped on request (tomolith stop, SIGUSR1, SIGTERM or SIGINT); "
    "the same command resumes.\n"
    ".TP\n.B 1\nAnything else.\n"
    ".SH FILES\n"
    "Example jobs are in share/tomolith/examples under the installation's prefix.\n"
    ".SH EXAMPLES\n"
    ".nf\n"
    "tomolith reconstruct \\-i scan.h5 \\-o volume.h5\n"
    "tomolith reconstruct volume.h5 \\-c 1031.25 \\-o better.h5\n"
    "mpirun \\-n 4 \\-\\-bind\\-to none tomolith reconstruct job.yaml \\-i scan.h5\n"
    ".fi\n";

static void print_escaped(const char *text)
{
    printf("\\&");
    for (; *text; text++) {
        switch (*text) {
        case '\\':
            printf("\\e");
            break;
        case '-':
            printf("\\-");
            break;
        case '\'':
            printf("\\(aq");
            break;
        case '\n':
            putchar(' ');
            break;
        default:
            putchar(*text);
        }
    }
}

static void print_option(struct option_text option)
{
    printf(".TP\n\\fB");
    if (option.letter)
        printf("\\-%c\\fR, \\fB", option.letter);
    printf("\\-\\-");
    print_escaped(option.name);
    printf(" \\fI");
    print_escaped(option.value.text);
    puts("\\fR");
    print_escaped(option.help);
    if (option.default_value) {
        printf("\nDefault: ");
        print_escaped(option.default_value);
    }
    putchar('\n');
}

static void print_command(const struct command *command)
{
    printf(".SS \"tomolith %s", command->name);
    print_escaped(help_get_synopsis(command).text);
    printf("\"\n");
    print_escaped(command->summary);
    if (command->details) {
        puts("\n.PP");
        print_escaped(command->details);
    }
    putchar('\n');
    for (const char *const *section = command->sections; section && *section; section++)
        printf("It takes the \\fB%s.*\\fR keys.\n", *section);
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        print_option(option_from_flag(flag));
}

void reference_print_man_page(const struct command *const *commands)
{
    fputs(HEADER, stdout);
    for (const struct command *const *command = commands; *command; command++)
        print_command(*command);
    fputs(KEYS_INTRODUCTION, stdout);
    for (size_t i = 0; i < JOB_KEY_COUNT; i++)
        print_option(option_from_key(&job_keys[i]));
    fputs(FOOTER, stdout);
}
