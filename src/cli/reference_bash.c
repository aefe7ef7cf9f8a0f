#include "cli/reference_bash.h"

#include "driver/sweep_request.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Bash splits --flag=value into three words. Where nothing matches, it completes file names. */
static const char HEADER[] =
    "# Completion of tomolith for bash, from 'tomolith reference bash'\n"
    "_tomolith() {\n"
    "    local command=${COMP_WORDS[1]} current=${COMP_WORDS[COMP_CWORD]}\n"
    "    local previous=${COMP_WORDS[COMP_CWORD - 1]} words=''\n"
    "    if [[ $current == = ]]; then\n"
    "        current=''\n"
    "    elif [[ $previous == = ]]; then\n"
    "        previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    fi\n"
    "    ((COMP_CWORD > 1)) || command=help previous=help\n"
    "    [[ $current != -* ]] || previous=-\n"
    "    case \"$command $previous\" in\n";

static const char FOOTER[] = "    esac\n"
                             "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
                             "}\n"
                             "complete -o default -F _tomolith tomolith\n";

static void begin_case(const char *command, const char *dashes, const char *previous)
{
    printf("    %s' %s%s') words='", command, dashes, previous);
}

static void end_case()
{
    puts("' ;;");
}

/* In a syntax such as "COLUMN|auto", the lower-case alternatives are literal keywords. */
static void print_values(const struct command *const *commands, const char *command,
                         const char *dashes, const char *previous, const char *syntax)
{
    begin_case(command, dashes, previous);
    if (strcmp(syntax, "KEY") == 0)
        for (size_t i = 0; i < JOB_KEY_COUNT; i++)
            if (sweep_supports_key(&job_keys[i]))
                printf(" %s", job_keys[i].name);
    if (strcmp(syntax, "[COMMAND]") == 0)
        for (const struct command *const *other = commands; *other; other++)
            printf(" %s", (*other)->name);
    for (; *syntax; syntax += strspn(syntax, "|,")) {
        const int length = (int)strcspn(syntax, "|,");
        if (islower((unsigned char)*syntax))
            printf(" %.*s", length, syntax);
        syntax += length;
    }
    end_case();
}

static void print_command(const struct command *const *commands, const struct command *command)
{
    begin_case(command->name, "-", "");
    printf("--help%s", strcmp(command->name, "help") == 0 ? " --version" : "");
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        printf(" --%s", flag->name);
    for (size_t i = 0; i < JOB_KEY_COUNT; i++)
        if (command_takes_key(command, &job_keys[i]))
            printf(" --%s", job_keys[i].name);
    end_case();

    if (command->operand)
        print_values(commands, command->name, "", command->name, command->operand);
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        if (flag->value)
            print_values(commands, command->name, "--", flag->name, flag->value);
}

void reference_print_completion(const struct command *const *commands)
{
    fputs(HEADER, stdout);
    for (const struct command *const *command = commands; *command; command++)
        print_command(commands, *command);
    for (const struct key *key = job_keys; key < job_keys + JOB_KEY_COUNT; key++)
        if (!key_is_text(key))
            print_values(commands, "*", "--", key->name, key_get_syntax(key).text);
    fputs(FOOTER, stdout);
}
