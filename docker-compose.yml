# A fleet of one host in one container: `docker compose up`, then
#   eval "$(docker compose exec paddock paddock env)"
services:
  paddock:
    build:
      context: .
      dockerfile: deploy/container/Dockerfile
    # The host helper makes namespaces, cgroups, a FUSE mount and tap devices.
    privileged: true
    cgroup: host
    # The fleet listens on loopback.
    network_mode: host
    init: true
    stop_grace_period: 2m
    volumes:
      - state:/var/lib/paddock
    healthcheck:
      test: [CMD, paddock, status]
      interval: 15s
      # The first start builds the guest images.
      start_period: 20m

volumes:
  state:
