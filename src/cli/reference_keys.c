#include "cli/reference_keys.h"

#include "job/number.h"

#include <stdio.h>
#include <string.h>

/* Omits limits that no realistic value reaches. */
static void print_limits(const struct number_rule *rule)
{
    if (rule->count == 1 && rule->maximum <= 100)
        printf(" %s %s, at most %s.", rule->excludes_minimum ? "Above" : "At least",
               format_number(rule->minimum).text, format_number(rule->maximum).text);
}

static void print_key_row(const struct key *key)
{
    printf("| `%s`", key->name);
    if (key->letter)
        printf(", `-%c`", key->letter);
    printf(" | `");
    const struct key_syntax syntax = key_get_syntax(key);
    for (const char *letter = syntax.text; *letter; letter++) {
        if (*letter == '|')
            printf("` or `");
        else
            putchar(*letter);
    }
    printf("` | ");
    if (key->default_value)
        printf("`%s` ", key->default_value);
    printf("| %s", key->help);
    print_limits(&key->numbers);
    puts(" |");
}

void reference_print_keys()
{
    puts(
        "<!-- Generated from src/job/keys.c: tomolith reference keys > doc/keys.md -->\n"
        "# Keys\n\n"
        "Each key can be set in a [job file](jobs.md), or by a flag: `--geometry.center 1030.75`.\n"
        "Ranges are half-open, start at 0 and count unbinned detector pixels.\n"
        "A `SOURCE` is a dataset of the scan (`/path`), a dataset of another file "
        "(`other.h5::/path`) or a\npattern of frame files (`frames/*.tif`).");
    for (size_t i = 0; i < JOB_KEY_COUNT; i++) {
        const size_t length = strcspn(job_keys[i].name, ".");
        if (i == 0 || strncmp(job_keys[i].name, job_keys[i - 1].name, length + 1) != 0)
            printf("\n## %.*s\n\n| Key | Takes | Default | Meaning |\n|---|---|---|---|\n",
                   (int)length, job_keys[i].name);
        print_key_row(&job_keys[i]);
    }
}
