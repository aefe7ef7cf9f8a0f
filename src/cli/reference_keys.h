#pragma once

/* Prints doc/keys.md on standard output. */
void reference_print_keys();
