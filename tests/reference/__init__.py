"""Float64 reference implementations, independent of the program."""
