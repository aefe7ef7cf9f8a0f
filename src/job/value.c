#include "job/value.h"

#include "base/file.h"
#include "base/text.h"
#include "job/number.h"
#include "job/paths.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *get_field(struct job *job, const struct key *key)
{
    return (char *)job + key->offset;
}

bool value_add_item(struct value *value, const char *text, size_t length, struct error *error)
{
    for (; length > 0 && isspace((unsigned char)*text); length--)
        text++;
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    if (value->count == VALUE_MAX_ITEMS || length >= sizeof value->buffer - value->used_bytes)
        return fail(error, STATUS_INVALID, "the value is over the limit of %d items or %zu bytes",
                    VALUE_MAX_ITEMS, sizeof value->buffer - 1);
    value->offsets[value->count++] = value->used_bytes;
    memcpy(value->buffer + value->used_bytes, text, length);
    value->buffer[value->used_bytes + length] = '\0';
    value->used_bytes += length + 1;
    return true;
}

/* Ignores case, and treats - and _ as equal. */
static bool matches_keyword(const char *text, const char *keyword)
{
    for (; *text && *keyword; text++, keyword++)
        if (tolower((unsigned char)*text) != *keyword &&
            !(strchr("-_", *text) && strchr("-_", *keyword)))
            return false;
    return *text == *keyword;
}

static bool is_single_keyword(const struct value *value, const char *keyword)
{
    return value->count == 1 && matches_keyword(value_get_item(value, 0), keyword);
}

bool value_parse_keyword(const struct key *key, const char *text, unsigned *index,
                         struct error *error)
{
    for (unsigned i = 0; key->keywords[i]; i++) {
        if (*text && matches_keyword(text, key->keywords[i])) {
            *index = i;
            return true;
        }
    }
    return fail(error, STATUS_INVALID, "'%.80s' is not one of %s", text, key_get_syntax(key).text);
}

static bool parse_keywords(const struct key *key, const struct value *list, unsigned *field,
                           struct error *error)
{
    unsigned bits = 0;
    for (size_t i = 0; i < list->count; i++) {
        unsigned index;
        if (!value_parse_keyword(key, value_get_item(list, i), &index, error))
            return false;
        bits |= 1U << index;
    }
    *field = bits;
    return true;
}

static bool parse_switch(const char *text, bool *field, struct error *error)
{
    static const char *const false_true_pairs[] = {"false", "true", "no", "yes", "off",
                                                   "on",    "n",    "y",  "0",   "1"};
    for (size_t i = 0; i < COUNT_OF(false_true_pairs); i++) {
        if (matches_keyword(text, false_true_pairs[i])) {
            *field = i % 2;
            return true;
        }
    }
    return fail(error, STATUS_INVALID, "'%.80s' is neither true nor false", text);
}

static bool parse_setting(const struct key *key, const struct value *list, struct setting *field,
                          struct error *error)
{
    const struct number_rule *rule = &key->numbers;
    struct setting setting;
    memset(&setting, 0, sizeof setting);
    setting.state =
        rule->allows_auto && is_single_keyword(list, "auto") ? SETTING_AUTO : SETTING_GIVEN;
    const bool omits_step = rule->has_step && list->count < rule->count;
    const size_t count = rule->count - omits_step;
    if (setting.state == SETTING_GIVEN && list->count != count)
        return fail(error, STATUS_INVALID, "takes %zu numbers with commas between, %s, not %zu%s",
                    count, key_get_syntax(key).text, list->count,
                    list->count > rule->count && !rule->is_integer
                        ? "; write a decimal point rather than a decimal comma"
                        : "");
    for (size_t i = 0; setting.state == SETTING_GIVEN && i < count; i++) {
        if (!number_parse(value_get_item(list, i), rule, &setting.values[i], error))
            return false;
        if (rule->is_ascending && i % 2 == 1 && setting.values[i] <= setting.values[i - 1])
            return fail(error, STATUS_INVALID, "the range from %.80s to %.80s is empty; give %s%s",
                        value_get_item(list, i - 1), value_get_item(list, i), key->placeholder,
                        rule->is_integer ? ", where an end is one past the last" : "");
    }
    if (omits_step)
        setting.values[count] = 1;
    if (rule->has_step && setting.values[rule->count - 1] < 1)
        return fail(error, STATUS_INVALID, "STEP in %s must be at least 1", key->placeholder);
    memcpy(field, &setting, sizeof setting);
    return true;
}

/* INDEX or FIRST:END. */
static bool parse_index_range(const char *text, struct range *range, struct error *error)
{
    const struct number_rule rule = {.maximum = 1e9, .is_integer = true};
    const char *colon = strchr(text, ':');
    char first_text[PATH_MAX];
    text_format(first_text, sizeof first_text, "%.*s", (int)strcspn(text, ":"), text);
    double first, end = 0;
    if (!number_parse(first_text, &rule, &first, error) ||
        (colon && !number_parse(colon + 1, &rule, &end, error)))
        return fail_with_context(error, "'%.80s' is neither INDEX nor FIRST:END", text);
    *range = (struct range){(size_t)first, (size_t)(colon ? end : first + 1)};
    return range->end > range->first ||
           fail(error, STATUS_INVALID,
                "the range %.80s is empty; give FIRST:END, where END is one past the last", text);
}

static bool parse_index_ranges(const struct value *list, struct index_ranges *field,
                               struct error *error)
{
    static_assert(VALUE_MAX_ITEMS <= MAX_INDEX_RANGES);
    struct index_ranges parsed = {.count = list->count};
    for (size_t i = 0; i < list->count; i++)
        if (!parse_index_range(value_get_item(list, i), &parsed.ranges[i], error))
            return false;
    *field = parsed;
    return true;
}

static bool parse_address(const char *text, struct device_address *address, struct error *error)
{
    static const char digits[] = "0123456789";
    const size_t platform_digits = strspn(text, digits);
    const size_t device_digits =
        text[platform_digits] == ':' ? strspn(text + platform_digits + 1, digits) : 0;
    if (platform_digits < 1 || platform_digits > 4 || device_digits < 1 || device_digits > 4 ||
        text[platform_digits + 1 + device_digits])
        return fail(error, STATUS_INVALID,
                    "'%.80s' is not PLATFORM:DEVICE, such as 0:1; 'tomolith devices' lists them",
                    text);
    address->platform = strtoul(text, nullptr, 10);
    address->device = strtoul(text + platform_digits + 1, nullptr, 10);
    return true;
}

static bool parse_devices(const struct value *list, struct device_selection *field,
                          struct error *error)
{
    struct device_selection selection = {.count = list->count};
    for (size_t i = 0; i < list->count; i++)
        if (!parse_address(value_get_item(list, i), &selection.by_local_rank[i], error))
            return false;
    *field = selection;
    return true;
}

static bool parse_source(const struct key *key, const char *text, const char *directory,
                         char source[PATH_MAX], struct error *error)
{
    if (matches_keyword(text, "none"))
        return key->keywords ? path_format(source, error, "none")
                             : fail(error, STATUS_INVALID, "only flats and darks can be none");
    const char *dataset = strstr(text, "::");
    if (dataset == text || (dataset && !dataset[2]))
        return fail(error, STATUS_INVALID, "'%.80s' is not FILE::/path/to/dataset", text);
    if (!dataset && text[0] == '/')
        return path_format(source, error, "%s", text);

    char name[PATH_MAX], file[PATH_MAX];
    const size_t length = dataset ? (size_t)(dataset - text) : strlen(text);
    if (!path_format(name, error, "%.*s", (int)length, text) ||
        !path_make_absolute(name, directory, file, error))
        return false;
    if (!dataset && !strpbrk(text, "*?[.") && access(file, F_OK) != 0)
        return fail(error, STATUS_INVALID,
                    "'%.80s' is no file or TIFF pattern, and a dataset's path starts with /", text);
    return path_format(source, error, "%s%s", file, dataset ? dataset : "");
}

/* The output keeps a trailing slash, which job_check validates against output.format. */
static bool parse_path(const struct key *key, const char *text, const char *directory,
                       char path[PATH_MAX], struct error *error)
{
    for (const char *const *keyword = key->keywords; keyword && *keyword; keyword++)
        if (matches_keyword(text, *keyword))
            return path_format(path, error, "%s", *keyword);
    char absolute[PATH_MAX];
    const bool has_trailing_slash =
        key->offset == offsetof(struct job, output.file) && !*path_get_basename(text);
    return path_make_absolute(text, directory, absolute, error) &&
           path_format(path, error, "%s%s", absolute,
                       has_trailing_slash && *path_get_basename(absolute) ? "/" : "");
}

static bool parse_text(const struct key *key, const char *text, const char *directory, char *field,
                       struct error *error)
{
    char parsed[PATH_MAX];
    const bool ok = key->type == KEY_SOURCE ? parse_source(key, text, directory, parsed, error)
                    : key->type == KEY_PATH ? parse_path(key, text, directory, parsed, error)
                                            : path_format(parsed, error, "%s", text);
    if (ok) {
        memset(field, 0, PATH_MAX);
        text_format(field, PATH_MAX, "%s", parsed);
    }
    return ok;
}

static bool parse_items(const struct key *key, const struct value *value, void *field,
                        struct error *error)
{
    const char *text = value_get_item(value, 0);
    double count;
    switch (key->type) {
    case KEY_CHOICE:
        return value_parse_keyword(key, text, field, error);
    case KEY_CHOICES:
        return parse_keywords(key, value, field, error);
    case KEY_SWITCH:
        return parse_switch(text, field, error);
    case KEY_COUNT:
        if (!number_parse(text, &key->numbers, &count, error))
            return false;
        *(size_t *)field = (size_t)count;
        return true;
    case KEY_REAL:
        return number_parse(text, &key->numbers, field, error);
    case KEY_INDEX_RANGES:
        return parse_index_ranges(value, field, error);
    case KEY_DEVICES:
        return parse_devices(value, field, error);
    default:
        return parse_setting(key, value, field, error);
    }
}

/* The items may be enclosed in brackets, as in YAML. */
static bool split_list(const char *text, struct value *list, struct error *error)
{
    const char *end = text + strlen(text);
    if (*text == '[' && end[-1] == ']') {
        text++;
        end--;
    }
    for (bool has_more = text < end; has_more;) {
        const char *comma = memchr(text, ',', (size_t)(end - text));
        has_more = comma != nullptr;
        const size_t length = (size_t)((has_more ? comma : end) - text);
        if (!value_add_item(list, text, length, error))
            return false;
        text += length + 1;
    }
    return true;
}

static bool is_unset_value(const struct key *key, const char *text)
{
    const bool keeps_keywords = key->type == KEY_TEXT || key->type == KEY_SOURCE ||
                                (key->type == KEY_PATH && key->keywords);
    return !key->default_value && (!*text || (!keeps_keywords && (matches_keyword(text, "none") ||
                                                                  matches_keyword(text, "auto"))));
}

bool value_parse_text(struct job *job, const struct key *key, const char *text,
                      const char *directory, struct error *error)
{
    if (is_unset_value(key, text)) {
        value_reset(job, key);
        return true;
    }
    if (!*text)
        return fail(error, STATUS_INVALID, "%s is empty; it takes %s", key->name,
                    key_get_syntax(key).text);
    struct value value = {};
    if (key_is_list(key))
        return split_list(text, &value, error) ? value_parse_list(job, key, &value, error)
                                               : fail_with_context(error, "%s", key->name);
    const bool ok = key_is_text(key) ? parse_text(key, text, directory, get_field(job, key), error)
                                     : value_add_item(&value, text, strlen(text), error) &&
                                           parse_items(key, &value, get_field(job, key), error);
    return ok || fail_with_context(error, "%s", key->name);
}

bool value_parse_list(struct job *job, const struct key *key, const struct value *list,
                      struct error *error)
{
    if (!key_is_list(key))
        return fail(error, STATUS_INVALID, "%s takes one value, %s, not a list", key->name,
                    key_get_syntax(key).text);
    if (list->count == 0 || (!key->default_value && is_single_keyword(list, "none"))) {
        value_reset(job, key);
        return true;
    }
    return parse_items(key, list, get_field(job, key), error) ||
           fail_with_context(error, "%s", key->name);
}

static size_t get_field_bytes(const struct key *key)
{
    static const size_t bytes[] = {[KEY_TEXT] = PATH_MAX,
                                   [KEY_PATH] = PATH_MAX,
                                   [KEY_SOURCE] = PATH_MAX,
                                   [KEY_CHOICE] = sizeof(unsigned),
                                   [KEY_CHOICES] = sizeof(unsigned),
                                   [KEY_SWITCH] = sizeof(bool),
                                   [KEY_COUNT] = sizeof(size_t),
                                   [KEY_REAL] = sizeof(double),
                                   [KEY_SETTING] = sizeof(struct setting),
                                   [KEY_INDEX_RANGES] = sizeof(struct index_ranges),
                                   [KEY_DEVICES] = sizeof(struct device_selection)};
    return bytes[key->type];
}

void value_reset(struct job *job, const struct key *key)
{
    void *field = get_field(job, key);
    memset(field, 0, get_field_bytes(key));
    if (!key->default_value)
        return;
    /* Only a path can fail, if there is no working directory. job_check reports that. */
    struct error ignored;
    struct value value = {};
    if (key_is_text(key))
        parse_text(key, key->default_value, nullptr, field, &ignored);
    else if (value_add_item(&value, key->default_value, strlen(key->default_value), &ignored))
        parse_items(key, &value, field, &ignored);
}

/* Unlike value_add_item it keeps whitespace. Every value of a job fits. */
static void append_item(struct value *value, const char *text)
{
    if (!*text)
        return;
    value->offsets[value->count++] = value->used_bytes;
    text_format(value->buffer + value->used_bytes, sizeof value->buffer - value->used_bytes, "%s",
                text);
    value->used_bytes += strlen(text) + 1;
}

static void append_setting(struct value *value, const struct number_rule *rule,
                           const struct setting *setting)
{
    if (setting->state == SETTING_AUTO)
        append_item(value, "auto");
    const bool omits_step = rule->has_step && setting->values[rule->count - 1] == 1;
    for (size_t i = 0; setting->state == SETTING_GIVEN && i < rule->count - omits_step; i++)
        append_item(value, (rule->is_byte_size ? number_format_byte_size
                                               : format_number)(setting->values[i])
                               .text);
}

static void append_index_ranges(struct value *value, const struct index_ranges *list)
{
    for (size_t i = 0; i < list->count; i++) {
        char text[48];
        text_format(text, sizeof text, "%zu", list->ranges[i].first);
        if (range_get_length(list->ranges[i]) > 1)
            text_append(text, sizeof text, ":%zu", list->ranges[i].end);
        append_item(value, text);
    }
}

static void append_devices(struct value *value, const struct device_selection *selection)
{
    for (size_t i = 0; i < selection->count; i++) {
        char text[48];
        text_format(text, sizeof text, "%zu:%zu", selection->by_local_rank[i].platform,
                    selection->by_local_rank[i].device);
        append_item(value, text);
    }
}

void value_from_job(const struct job *job, const struct key *key, struct value *value)
{
    const void *field = (const char *)job + key->offset;
    value->count = value->used_bytes = 0;
    switch (key->type) {
    case KEY_CHOICE:
        append_item(value, key->keywords[*(const unsigned *)field]);
        break;
    case KEY_CHOICES:
        for (unsigned i = 0; key->keywords[i]; i++)
            if (*(const unsigned *)field & 1U << i)
                append_item(value, key->keywords[i]);
        break;
    case KEY_SWITCH:
        append_item(value, key->keywords[*(const bool *)field]);
        break;
    case KEY_COUNT:
        append_item(value, format_number((double)*(const size_t *)field).text);
        break;
    case KEY_REAL:
        append_item(value, format_number(*(const double *)field).text);
        break;
    case KEY_SETTING:
        append_setting(value, &key->numbers, field);
        break;
    case KEY_INDEX_RANGES:
        append_index_ranges(value, field);
        break;
    case KEY_DEVICES:
        append_devices(value, field);
        break;
    default:
        append_item(value, field);
    }
}
