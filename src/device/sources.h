/* The files of kernels/, embedded at build time. */
#pragma once

struct kernel_source {
    const char *name;
    const char *line_directive; /* precedes the text, so that build logs name the file */
    const unsigned char *text;
};

/* Ends with a nullptr name. */
extern const struct kernel_source kernel_sources[];
