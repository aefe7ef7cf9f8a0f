#include "base/text.h"
#include "job/keys.h"
#include "job/yaml_read.h"
#include "job/yaml_write.h"

#include "job_checks.h"

#include <math.h>
#include <stdlib.h>

static struct job job;
static struct error error;

static bool parse_bytes(struct job *destination, const char *yaml, size_t bytes)
{
    job_set_defaults(destination);
    return job_parse_yaml(destination, yaml, bytes, "/usr/job.yaml", &error);
}

static bool parse_yaml(const char *yaml)
{
    return parse_bytes(&job, yaml, strlen(yaml));
}

static void spellings_give_the_same_job(void **)
{
    static const char *const spellings[] = {
        "input:\n  file: é t.h5\n  rows: [1, 5]\ngeometry:\n  center: 2.5\noutput:\n  preview: no",
        "\xef\xbb\xbfinput:\r\n  file: é\r\n    t.h5\r\n  rows: 1,5\r\ngeometry:\r\n  center: "
        "\"2.5\"\r\n"
        "output:\r\n  preview: False\r\n",
        "---\n# note\ninput:\n    file: \"./\\xe9 t.h5\"  # note\n    rows:\n    - '1'\n    - 5.0\n"
        "    entry: ~\n    tolerate: []\npreprocess:\ngeometry: {center: 25e-1, tilt: null}\n"
        "output.preview:\tOFF\n...\n---\n",
        "{\"input\": {\"file\": \"/usr/é t.h5\", \"rows\": [1, 5]}, \"geometry\": {\"center\": "
        "2.5},"
        " \"output\": {\"preview\": false}}",
    };
    struct job expected;
    job_set_defaults(&expected);
    set_key(&expected, "input.file", "/usr/é t.h5");
    set_key(&expected, "input.rows", "1,5");
    set_key(&expected, "geometry.center", "2.5");
    set_key(&expected, "output.preview", "false");
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        assert_accepted(parse_yaml(spellings[i]), &error);
        assert_memory_equal(&job, &expected, sizeof job);
    }
}

static void utf16_and_empty_files_are_read(void **)
{
    static const unsigned short utf16[] = u"\xfeffinput.entry: é";
    assert_accepted(parse_bytes(&job, (const char *)utf16, sizeof utf16 - 2), &error);
    assert_string_equal(job.input.entry, "é");
    assert_accepted(parse_yaml(""), &error);
    assert_accepted(parse_yaml("# nothing yet\n"), &error);
}

static void a_tilde_is_null_or_the_home_directory(void **)
{
    assert_int_equal(setenv("HOME", "/home/me", 1), 0);
    assert_accepted(
        parse_yaml("input:\n  file: ~/a.h5\n  scratch: '~'\n  data: ~\n  entry: 'null'"), &error);
    assert_string_equal(job.input.file, "/home/me/a.h5");
    assert_string_equal(job.input.scratch, "/home/me");
    assert_string_equal(job.input.data, "");
    assert_string_equal(job.input.entry, "null");
}

static void errors_report_line_and_cause(void **)
{
    static const struct {
        const char *yaml;
        int line;
        const char *expected_text;
    } cases[] = {
        {"geometry:\n  centre: 5\n", 2, "nearest valid key is geometry.center"},
        {"\ngeomtry:\n  tilt: 5\n", 2, "nearest valid key is geometry.tilt"},
        {"input:\nrows: [1, 2]\n", 2, "nearest valid key is input.rows"},
        {"input:\n  binning: 1\n  binning: 2\n", 3, "repeated from line 2"},
        {"input:\n  binning: 1\ninput:\n  read: each\n", 3, "repeated from line 1"},
        {"input:\n  binning: 1\ninput.binning: 2\n", 3, "repeated from line 2"},
        {"input:\n\tbinning: 1\n", 2, "tab"},
        {"input:\n  binning: 1\n\tread: each\n", 3, "tab"},
        {"input:\n  \tbinning: 1\n", 2, "tab"},
        {"input:\n\xc2\xa0 binning: 1\n", 2, "non-breaking"},
        {"input:\n  read:\xc2\xa0scatter\n", 2, "non-breaking"},
        {"geometry:\n  center: 1030,75\n", 2, "decimal comma"},
        {"output:\n  range: [0,5, 1,5]\n", 2, "decimal comma"},
        {"geometry:\n  center:5\n", 2, "a space after"},
        {"geometry:\n  center = 5\n", 2, "a space after"},
        {"geometry:\n  center: [5]\n", 2, "not a list"},
        {"geometry:\n  center: 5\n    tilt 1\n", 2, "indentation"},
        {"input:\n  file: a.h5\n    entry: x\n", 3, "indentation"},
        {"preprocess:\n  phase: paganin\n", 2, "preprocess.phase.method"},
        {"output:\n  file: {scan}_rec.h5\n", 2, "quotes"},
        {"input:\n  data: *.tif\n", 2, "quotes"},
        {"input:\n  file: \"a.h5\n\n  read: each\n", 2, "quoted scalar"},
        {"input:\n  rows: [1, 2\n  read: each\n", 2, "flow sequence"},
        {"input:\n  flats: &f /a\n  darks: *f\n", 3, "aliases"},
        {"input:\n  rows: [[1, 2]]\n", 2, "flat list"},
        {"input:\n  file: \"a\\0b\"\n", 2, "NUL"},
        {"input:\n  file: !!binary AAAA\n", 2, "base64"},
        {"input:\n  file: !env SCAN\n", 2, "tags"},
        {"input:\n  read: each\n  file: \xe9t\xe9.h5\n", 3, "UTF-8"},
        {"input.read: each\n---\ninput.binning: 2\n", 3, "one job"},
        {"- input\n", 1, "not a list"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char location[64];
        text_format(location, sizeof location, "/usr/job.yaml:%d: ", cases[i].line);
        assert_rejected(parse_yaml(cases[i].yaml), &error, cases[i].expected_text);
        assert_rejected(false, &error, location);
    }
}

static void size_and_nesting_are_limited(void **)
{
    static char yaml[JOB_MAX_BYTES + 1];
    memset(yaml, '#', sizeof yaml);
    assert_accepted(parse_bytes(&job, yaml, JOB_MAX_BYTES), &error);
    assert_rejected(parse_bytes(&job, yaml, JOB_MAX_BYTES + 1), &error, "256 kB");
    memset(yaml, '{', sizeof yaml);
    assert_rejected(parse_bytes(&job, yaml, JOB_MAX_BYTES), &error, "a key is a scalar");

    text_format(yaml, sizeof yaml, "device.select:\n");
    for (size_t i = 0; i < MAX_SELECTED_DEVICES; i++)
        text_append(yaml, sizeof yaml, "- 0:1\n");
    assert_accepted(parse_yaml(yaml), &error);
    text_append(yaml, sizeof yaml, "- 0:1\n");
    assert_rejected(parse_yaml(yaml), &error, "64 items");
}

static void assert_yaml_round_trip()
{
    struct job parsed;
    char *yaml = job_to_yaml(&job, &error);
    assert_accepted(yaml != nullptr, &error);
    const bool ok = yaml && parse_bytes(&parsed, yaml, strlen(yaml));
    free(yaml);
    assert_accepted(ok, &error);
    assert_memory_equal(&parsed, &job, sizeof job);
}

static unsigned short seed[3] = {1, 2, 3};

static size_t draw_index(size_t count)
{
    return (size_t)nrand48(seed) % count;
}

static void append_random_name(char *text, size_t size)
{
    static const char *const fragments[] = {
        "a",  " ",    "é",        "試",           "\n",      "\r", "\t", "\"",   "'",
        "\\", "#",    ": ",       "- ",           "null",    "~",  "*",  "&",    "{",
        "%s", "\x01", "\xc2\x85", "\xef\xbb\xbf", ",",       "/",  "..", "\xff", "::",
        "1",  "---",  "😀",       "\xed\xa0\x80", "\xc0\x80"};
    for (size_t remaining = 1 + draw_index(6); remaining > 0; remaining--)
        text_append(text, size, "%s", fragments[draw_index(COUNT_OF(fragments))]);
}

/* Often valid. */
static void generate_value(const struct key *key, char *text, size_t size)
{
    size_t keyword_count = 0;
    while (key->keywords && key->keywords[keyword_count])
        keyword_count++;
    *text = '\0';
    if (key_is_text(key))
        append_random_name(text, size);
    else if (keyword_count > 0)
        text_format(text, size, "%s", key->keywords[draw_index(keyword_count)]);
    else if (key->type == KEY_DEVICES)
        text_format(text, size, "%zu:%zu,0:0", draw_index(9), draw_index(9));
    else if (key->type == KEY_INDEX_RANGES)
        text_format(text, size, "%zu,%zu:%zu", draw_index(99), draw_index(9), draw_index(60));
    double number = 0;
    for (size_t i = 0; i < key->numbers.count; i++) {
        number +=
            erand48(seed) * pow(10, (double)draw_index(24) - (key->numbers.is_integer ? 2 : 20));
        text_append(text, size, "%s%.17g", i ? "," : "",
                    key->numbers.is_integer ? floor(number) : number);
    }
}

static void random_jobs_round_trip_through_yaml(void **)
{
    size_t accepted_counts[JOB_KEY_COUNT] = {};
    for (size_t iteration = 0; iteration < 1000; iteration++) {
        job_set_defaults(&job);
        for (size_t i = 0; i < JOB_KEY_COUNT; i++) {
            char text[256];
            generate_value(&job_keys[i], text, sizeof text);
            accepted_counts[i] += job_set(&job, job_keys[i].name, text, &error);
        }
        assert_yaml_round_trip();
    }
    for (size_t i = 0; i < JOB_KEY_COUNT; i++)
        assert_true(accepted_counts[i] >= 20);
}

static void the_longest_job_round_trips_through_yaml(void **)
{
    for (const char *filler = "\x01\xff"; *filler; filler++) {
        char name[PATH_MAX] = "/";
        memset(name + 1, *filler, PATH_MAX - 2);
        job_set_defaults(&job);
        for (size_t i = 0; i < JOB_KEY_COUNT; i++)
            if (key_is_text(&job_keys[i]))
                set_key(&job, job_keys[i].name, name);
        assert_yaml_round_trip();
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_give_the_same_job),
        cmocka_unit_test(utf16_and_empty_files_are_read),
        cmocka_unit_test(a_tilde_is_null_or_the_home_directory),
        cmocka_unit_test(errors_report_line_and_cause),
        cmocka_unit_test(size_and_nesting_are_limited),
        cmocka_unit_test(random_jobs_round_trip_through_yaml),
        cmocka_unit_test(the_longest_job_round_trips_through_yaml),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
