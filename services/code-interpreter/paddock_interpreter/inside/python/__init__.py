"""Python kernels, and the process that they are forked from."""
