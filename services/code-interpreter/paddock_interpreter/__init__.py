"""The server of the template `code-interpreter-v1`.

`server` speaks HTTP and keeps the contexts, `kernels` starts and drives their processes, and
`inside` is what runs in those processes.
"""
