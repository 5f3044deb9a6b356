"""Functions of functions: `grad` and its relatives, built on the hooks of the core."""
