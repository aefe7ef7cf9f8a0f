/* Collects the frames that the format and the job's overrides name into the three stacks. */
#pragma once

#include "input/format/input_format.h"

/* Fills the three frame lists, with their times, recording problems. `format` may be nullptr. */
void parse_stacks(struct scan_parser *parser, const struct input_format *format);

/* Records a problem for each stack that is missing or does not match the projections. */
void check_stacks(struct scan_parser *parser);
