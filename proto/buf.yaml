version: v2
lint:
  use:
    - STANDARD
  ignore:
    - grpc/health/v1/health.proto
    - e2b
