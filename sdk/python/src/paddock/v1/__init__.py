"""The messages of the gRPC API, generated when the package is built."""
