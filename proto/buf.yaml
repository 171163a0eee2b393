version: v2
lint:
  use:
    - STANDARD
  ignore:
    - grpc
    - e2b
