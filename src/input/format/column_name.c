#include "input/format/column_name.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

constexpr size_t WORD_SIZE = 64;

static bool is_letter(char byte)
{
    return isalpha((unsigned char)byte) || (unsigned char)byte >= 0x80;
}

/* Reads the next word before the end of the line. An upper-case letter after two lower-case ones
 * starts a word. */
static bool read_word(const char **cursor, char word[WORD_SIZE])
{
    const char *start = *cursor;
    while (*start && *start != '\n' && !is_letter(*start))
        start++;
    const char *end = start;
    while (is_letter(*end) && !(end > start + 1 && isupper((unsigned char)*end) &&
                                islower((unsigned char)end[-1]) && islower((unsigned char)end[-2])))
        end++;
    text_format(word, WORD_SIZE, "%.*s", (int)(end - start), start);
    *cursor = end;
    return end > start;
}

static bool is_listed(const char *word, const char *words)
{
    char listed[WORD_SIZE];
    while (read_word(&words, listed))
        if (strcasecmp(word, listed) == 0)
            return true;
    return false;
}

bool column_name_has_word(const char *name, const char *words)
{
    char word[WORD_SIZE];
    for (; *name; name += *name == '\n')
        while (read_word(&name, word))
            if (is_listed(word, words))
                return true;
    return false;
}

void column_name_get_unit(const char *name, const struct list_query *query, char *unit, size_t size)
{
    *unit = '\0';
    for (; query->is_unit && *name; name += *name == '\n') {
        const char *line = name;
        const bool is_comment = line[strspn(line, " \t")] == '#';
        bool follows_name = false;
        for (char word[WORD_SIZE]; read_word(&name, word);
             follows_name = is_listed(word, query->names)) {
            const char *start = name - strlen(word);
            const bool is_bracketed =
                start > line && strchr("([", start[-1]) && (*name == ')' || *name == ']');
            /* In prose, "turn" is more often a description of the scan than a unit. */
            const bool is_unit =
                query->is_unit(word)
                    ? is_bracketed || follows_name ||
                          !is_listed(word, "turn turns revolution revolutions rev")
                    : follows_name && !is_comment &&
                          (is_bracketed || is_listed(word, "steps counts ticks pulses"));
            /* The start of a word suffices to equate deg and degrees. */
            if (is_unit && (!*unit || strncasecmp(word, unit, 3) != 0))
                text_append(unit, size, "%s%s", *unit ? " and " : "", word);
        }
    }
}
