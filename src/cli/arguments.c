#include "cli/arguments.h"

#include "base/text.h"
#include "job/number.h"

#include <ctype.h>
#include <string.h>

struct token_stream {
    char *const *next, *const *end;
};

struct option_text option_from_flag(const struct flag *flag)
{
    struct option_text option = {.name = flag->name, .letter = flag->letter, .help = flag->help};
    text_format(option.value.text, sizeof option.value.text, "%s", flag->value ? flag->value : "");
    return option;
}

struct option_text option_from_key(const struct key *key)
{
    return (struct option_text){key->name, key->letter, key_get_syntax(key), key->help,
                                key->default_value};
}

static bool is_flag(const char *token)
{
    return token[0] == '-' && token[1] && !isdigit((unsigned char)token[1]) && token[1] != '.';
}

/* By `name` if there is one, else by `letter`. */
static struct option_text find_option(const struct command *command, const char *name, char letter)
{
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        if (name ? strcmp(flag->name, name) == 0 : flag->letter == letter)
            return option_from_flag(flag);
    for (const struct key *key = job_keys; key < job_keys + JOB_KEY_COUNT; key++)
        if ((name ? strcmp(key->name, name) == 0 : key->letter == letter) &&
            command_takes_key(command, key))
            return option_from_key(key);
    return (struct option_text){};
}

static bool fail_unknown_flag(const struct command *command, const char *token, const char *name,
                              struct error *error)
{
    const struct key *key = key_find_nearest(name);
    const char *nearest = command_takes_key(command, key) ? key->name : nullptr;
    size_t min_distance = nearest ? 3 : 4;
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        if (text_get_edit_distance(name, flag->name) < min_distance) {
            min_distance = text_get_edit_distance(name, flag->name);
            nearest = flag->name;
        }
    }
    error_set(error, STATUS_INVALID, "%s has no flag %.*s; ", command->name,
              (int)size_min(strcspn(token, "="), 80), token);
    if (nearest && strlen(name) > 1)
        text_append(error->message, sizeof error->message, "the nearest is --%s", nearest);
    else
        text_append(error->message, sizeof error->message, "see 'tomolith %s --help'",
                    command->name);
    return false;
}

/* `*value` is initially the text attached to the flag, or nullptr. */
static bool read_flag_value(struct option_text option, struct token_stream *tokens,
                            const char **value, struct error *error)
{
    if (!*option.value.text) {
        if (*value)
            return fail(error, STATUS_INVALID, "--%s takes no value", option.name);
        *value = "";
    }
    if (!*value && tokens->next < tokens->end && !is_flag(*tokens->next))
        *value = *tokens->next++;
    const struct key *key = key_find(option.name);
    if (!*value && key && key->type == KEY_SWITCH)
        *value = "true";
    return *value ||
           fail(error, STATUS_INVALID, "--%s needs a value: %s", option.name, option.value.text);
}

static bool parse_flag(struct arguments *arguments, const char *token, struct token_stream *tokens,
                       struct error *error)
{
    const bool is_long = token[1] == '-';
    const char *start = token + 1 + is_long;
    char name[KEY_NAME_BYTES];
    text_format(name, sizeof name, "%.*s", (int)strcspn(start, "="), start);
    struct option_text option = find_option(arguments->command, name, 0);
    const char *value = strchr(start, '=') ? strchr(start, '=') + 1 : nullptr;
    /* -output.file is a typo for --output.file, not -o with the value utput.file. */
    if (!is_long && !option.name) {
        option = find_option(arguments->command, nullptr, *start);
        value = start[1] ? start + 1 + (start[1] == '=') : nullptr;
        if (isalpha((unsigned char)start[1]))
            option.name = nullptr;
    }
    if (!option.name)
        return fail_unknown_flag(arguments->command, token, name, error);
    if (arguments_has(arguments, option.name))
        return fail(error, STATUS_INVALID, "--%s is repeated; give it once", option.name);
    if (!read_flag_value(option, tokens, &value, error))
        return false;
    arguments->given[arguments->given_count].name = option.name;
    arguments->given[arguments->given_count++].value = value;
    return true;
}

static bool add_operand(struct arguments *arguments, const char *token, struct error *error)
{
    const struct command *command = arguments->command;
    if (command->operand && !arguments->operand)
        arguments->operand = token;
    else if (command->takes_job && !arguments->job_file)
        arguments->job_file = token;
    else
        return fail(error, STATUS_INVALID,
                    "'%.200s' is one argument too many; see 'tomolith %s --help'", token,
                    command->name);
    return true;
}

bool arguments_parse(struct arguments *arguments, const struct command *command, size_t count,
                     char *const *tokens, struct error *error)
{
    *arguments = (struct arguments){.command = command};
    for (size_t i = 0; i < count && strcmp(tokens[i], "--") != 0; i++)
        arguments->is_help_requested |=
            strcmp(tokens[i], "--help") == 0 || strcmp(tokens[i], "-h") == 0;
    if (arguments->is_help_requested)
        return true;

    bool is_after_flags = false;
    for (struct token_stream remaining = {tokens, tokens + count};
         remaining.next < remaining.end;) {
        const char *token = *remaining.next++;
        if (!is_after_flags && strcmp(token, "--") == 0)
            is_after_flags = true;
        else if (!is_after_flags && is_flag(token)
                     ? !parse_flag(arguments, token, &remaining, error)
                     : !add_operand(arguments, token, error))
            return false;
    }
    if (command->operand && command->operand[0] != '[' && !arguments->operand)
        return fail(error, STATUS_INVALID, "%s needs %s; see 'tomolith %s --help'", command->name,
                    command->operand, command->name);
    return true;
}

const char *arguments_get_text(const struct arguments *arguments, const char *name)
{
    for (size_t i = 0; i < arguments->given_count; i++)
        if (strcmp(arguments->given[i].name, name) == 0)
            return arguments->given[i].value;
    return nullptr;
}

static bool read_number(const struct arguments *arguments, const char *name,
                        struct number_rule rule, double *value, struct error *error)
{
    const char *text = arguments_get_text(arguments, name);
    return !text || number_parse(text, &rule, value, error) ||
           fail_with_context(error, "--%s", name);
}

bool arguments_get_number(const struct arguments *arguments, const char *name, double minimum,
                          double maximum, double *value, struct error *error)
{
    const struct number_rule rule = {.minimum = minimum, .maximum = maximum};
    return read_number(arguments, name, rule, value, error);
}

bool arguments_get_count(const struct arguments *arguments, const char *name, size_t minimum,
                         size_t maximum, size_t *value, struct error *error)
{
    const size_t max_exact = ((size_t)1 << 53) - 1;
    const struct number_rule rule = {.minimum = (double)minimum,
                                     .maximum = (double)size_min(maximum, max_exact),
                                     .is_integer = true};
    double number = 0;
    if (!read_number(arguments, name, rule, &number, error))
        return false;
    if (arguments_has(arguments, name))
        *value = (size_t)number;
    return true;
}

bool arguments_set_keys(const struct arguments *arguments, struct job *job, struct error *error)
{
    for (size_t i = 0; i < arguments->given_count; i++)
        if (key_find(arguments->given[i].name) &&
            !job_set(job, arguments->given[i].name, arguments->given[i].value, error))
            return false;
    return true;
}

struct key_set arguments_get_given_keys(const struct arguments *arguments)
{
    struct key_set keys = {};
    for (size_t i = 0; i < JOB_KEY_COUNT; i++)
        keys.contains[i] = arguments_has(arguments, job_keys[i].name);
    return keys;
}
