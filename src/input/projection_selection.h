/* Applies input.projections and input.exclude. Local. */
#pragma once

#include "input/scan_reader.h"

/* `index` counts the file's projections. */
bool is_projection_selected(const struct job_input *input, size_t index);

/* Creates reader->selected, without reading any frame. */
bool select_projections(struct scan_reader *reader, const struct job_input *input,
                        struct error *error);
