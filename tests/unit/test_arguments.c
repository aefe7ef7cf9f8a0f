#include "base/text.h"
#include "cli/arguments.h"

#include "job_checks.h"

static const struct command command = {
    .name = "try",
    .operand = "SPOOL",
    .takes_job = true,
    .flags = FLAGS({.name = "wait"}, {.name = "from", .value = "A"},
                   {.name = "out", .letter = 'o', .value = "FILE"}),
};
static const struct command device_command = {.name = "narrow", .sections = SECTIONS("device")};

static struct arguments arguments;
static struct error error;

static bool parse_line(const struct command *line_command, const char *line)
{
    static char text[256];
    char *tokens[32], *rest = text;
    size_t count = 0;
    text_format(text, sizeof text, "%s", line);
    while (rest)
        tokens[count++] = strsep(&rest, " ");
    return arguments_parse(&arguments, line_command, count, tokens, &error);
}

static void every_flag_syntax_is_parsed(void **)
{
    static const char *const lines[] = {
        "spool -c -1.5 --from -.5 --output.overwrite --wait -o a=b job",
        "--geometry.center=-1.5 --from=-.5 --wait spool --out=a=b job --output.overwrite",
        "-c-1.5 -from -.5 --output.overwrite true --wait -o=a=b -- spool job",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct job job;
        double from = 0;
        job_set_defaults(&job);
        assert_accepted(parse_line(&command, lines[i]) &&
                            arguments_set_keys(&arguments, &job, &error) &&
                            arguments_get_number(&arguments, "from", -1, 1, &from, &error),
                        &error);
        assert_string_equal(arguments.operand, "spool");
        assert_string_equal(arguments.job_file, "job");
        assert_string_equal(arguments_get_text(&arguments, "out"), "a=b");
        assert_true(arguments_has(&arguments, "wait") && !arguments_has(&arguments, "output.file"));
        assert_true(from == -0.5 && job.geometry.center.value == -1.5 && job.output.overwrite);
    }
}

static void invalid_usage_is_reported(void **)
{
    static const char *const cases[][2] = {
        {"--wait", "needs SPOOL"},
        {"a b c", "'c' is one argument too many"},
        {"a -i", "--input.file needs a value"},
        {"a -i -c 3", "--input.file needs a value"},
        {"a -c 1 --geometry.center 2", "repeated"},
        {"a --wait=no", "takes no value"},
        {"a --wiat", "the nearest is --wait"},
        {"a --center 3", "the nearest is --geometry.center"},
        {"a --rows 1,2", "the nearest is --input.rows"},
        {"a -input scan.h5", "no flag -input"},
        {"a -x", "no flag -x"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_rejected(parse_line(&command, cases[i][0]), &error, cases[i][1]);
    assert_accepted(parse_line(&device_command, "--device.type cpu"), &error);
    assert_rejected(parse_line(&device_command, "-i scan.h5"), &error, "narrow has no flag -i");
}

static void help_takes_precedence_over_errors(void **)
{
    assert_true(parse_line(&command, "--nonsense -h") && arguments.is_help_requested);
    assert_true(parse_line(&command, "-- --help") && !arguments.is_help_requested);
}

static void counts_are_bounded_integers(void **)
{
    size_t count = 7;
    assert_true(parse_line(&command, "a") &&
                arguments_get_count(&arguments, "from", 1, 9, &count, &error));
    assert_int_equal(count, 7);
    static const char *const cases[][2] = {{"a --from 0", "at least 1"},
                                           {"a --from 1e30", "too large"},
                                           {"a --from 1.5", "not an integer"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(parse_line(&command, cases[i][0]));
        assert_rejected(arguments_get_count(&arguments, "from", 1, SIZE_MAX, &count, &error),
                        &error, cases[i][1]);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_flag_syntax_is_parsed),
        cmocka_unit_test(invalid_usage_is_reported),
        cmocka_unit_test(help_takes_precedence_over_errors),
        cmocka_unit_test(counts_are_bounded_integers),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
