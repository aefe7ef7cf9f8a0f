/* Applies input.columns. Local. */
#pragma once

#include "job/job.h"
#include "scan/column_crop.h"

bool check_column_selection(const struct scan *scan, const struct job_input *input,
                            struct error *error);

/* For a source whose scan has passed check_column_selection. */
void select_columns(struct column_crop *crop, const struct frame_source *source,
                    const struct job_input *input);
