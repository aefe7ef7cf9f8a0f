/* What follows the command's name: [OPERAND] [JOB.yaml] and flags, in any order. A flag is
 * --NAME VALUE, --NAME=VALUE, -X VALUE or -XVALUE, and may be given once. All of it is local. */
#pragma once

#include "cli/command.h"

/* A command's own flag or a key, in the one form in which the parser and the help treat both. */
struct option_text {
    const char *name;
    char letter;
    struct key_syntax value; /* empty if it takes none */
    const char *help, *default_value;
};
struct option_text option_from_flag(const struct flag *flag);
struct option_text option_from_key(const struct key *key);

constexpr int COMMAND_MAX_FLAGS = 64;

/* Points into argv. */
struct arguments {
    const struct command *command;
    bool is_help_requested;
    const char *operand;  /* present if the command names one */
    const char *job_file; /* or nullptr */
    struct {
        const char *name, *value;
    } given[JOB_KEY_COUNT + COMMAND_MAX_FLAGS];
    size_t given_count;
};

bool arguments_parse(struct arguments *arguments, const struct command *command, size_t count,
                     char *const *tokens, struct error *error);

/* `name` is a flag or a key, such as "dry-run" or "output.file". nullptr if absent. */
const char *arguments_get_text(const struct arguments *arguments, const char *name);

static inline bool arguments_has(const struct arguments *arguments, const char *name)
{
    return arguments_get_text(arguments, name) != nullptr;
}

/* Both ends are allowed. An absent flag leaves `*value` as it is. */
bool arguments_get_number(const struct arguments *arguments, const char *name, double minimum,
                          double maximum, double *value, struct error *error);
bool arguments_get_count(const struct arguments *arguments, const char *name, size_t minimum,
                         size_t maximum, size_t *value, struct error *error);

/* Sets the keys that were given as flags. */
bool arguments_set_keys(const struct arguments *arguments, struct job *job, struct error *error);

struct key_set arguments_get_given_keys(const struct arguments *arguments);
