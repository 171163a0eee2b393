# A whole fleet on one machine, with each service in a container: see docs/deployment.md.
#
#   docker compose up --build --detach
#   export PADDOCK_URL=http://127.0.0.1:8717
#   export PADDOCK_API_KEY=$(docker compose run --rm credentials cat /etc/paddock/secrets/operator.key)
name: paddock

x-images:
  services: &services-image
    build: {context: ., dockerfile: deploy/container/Dockerfile, target: services}
  servers: &servers-image
    build: {context: ., dockerfile: deploy/container/Dockerfile, target: servers}
  host: &host-image
    build: {context: ., dockerfile: deploy/container/Dockerfile, target: host}

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s

x-service: &service
  <<: [*services-image, *confined]
  depends_on:
    postgres: {condition: service_healthy}
    nats: {condition: service_started}
  volumes: [&credentials "credentials:/etc/paddock:ro"]

x-addresses: &addresses
  PADDOCK_SCHEDULER_ADDRESS: scheduler:8718
  PADDOCK_STORE_ADDRESS: snapshot-store:8719
  PADDOCK_BROKER_ADDRESS: credential-broker:8720
  PADDOCK_GOVERNOR_ADDRESS: governor:8721
  PADDOCK_BUILDER_ADDRESS: template-builder:8722
  PADDOCK_TOOLS_ADDRESS: tool-gateway:8728
  PADDOCK_NATS_URL: tls://nats:4222
  # Each service logs in to its database with its certificate.
  PGHOST: postgres.paddock.internal
  PGSSLMODE: verify-full
  PGSSLROOTCERT: ca.crt
  PGSSLCERT: tls.crt
  PGSSLKEY: tls.key

x-healthy: &healthy
  interval: 2s
  retries: 90

# VMs' disks are a mount in this folder, which the helper makes and the worker must see.
x-host-folder: &host-folder
  type: bind
  source: /var/lib/paddock-host
  target: /var/lib/paddock-host
  bind: {propagation: rslave, create_host_path: true}

services:
  credentials:
    <<: *services-image
    command: [paddock, credentials, /etc/paddock]
    network_mode: none
    volumes: ["credentials:/etc/paddock"]

  postgres:
    <<: [*servers-image, *confined]
    user: paddock-postgres
    command: [/usr/local/share/paddock/container/postgres.sh]
    stop_signal: SIGINT
    shm_size: 256m
    tmpfs: [/tmp]
    volumes: [*credentials, "postgres:/var/lib/paddock-postgres"]
    networks:
      default: {aliases: [postgres.paddock.internal]}
    depends_on:
      credentials: {condition: service_completed_successfully}
    healthcheck:
      <<: *healthy
      test: [CMD, /usr/lib/postgresql/15/bin/pg_isready, --host=/tmp, --dbname=postgres]

  nats:
    <<: [*servers-image, *confined]
    user: paddock-nats
    command: [nats-server, --config, /usr/local/share/paddock/config/nats.conf]
    stop_signal: SIGINT
    volumes: [*credentials, "nats:/var/lib/paddock-nats"]
    depends_on:
      credentials: {condition: service_completed_successfully}

  credential-broker:
    <<: *service
    user: paddock-broker
    command: [paddock-credential-broker, --config, /usr/local/share/paddock/config/credential-broker.yaml]
    working_dir: /etc/paddock/services/credential-broker
    environment:
      <<: *addresses
      PADDOCK_DATABASE_URL: postgresql:///credential-broker?user=credential-broker
      PADDOCK_ISSUER_URL: http://127.0.0.1:8717
    healthcheck:
      <<: *healthy
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9720/readyz"]

  snapshot-store:
    <<: *service
    user: paddock-store
    command: [paddock-snapshot-store, --config, /usr/local/share/paddock/config/snapshot-store.yaml]
    working_dir: /etc/paddock/services/snapshot-store
    environment:
      <<: *addresses
      PADDOCK_DATABASE_URL: postgresql:///snapshot-store?user=snapshot-store
      PADDOCK_STORAGE_FOLDER: /var/lib/paddock-store
    volumes: [*credentials, "store:/var/lib/paddock-store"]
    healthcheck:
      <<: *healthy
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9719/readyz"]

  governor:
    <<: *service
    user: paddock-governor
    command: [paddock-governor, --config, /usr/local/share/paddock/config/governor.yaml]
    working_dir: /etc/paddock/services/governor
    environment:
      <<: *addresses
      PADDOCK_DATABASE_URL: postgresql:///governor?user=governor
    healthcheck:
      <<: *healthy
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9721/readyz"]

  scheduler:
    <<: *service
    user: paddock-scheduler
    command: [paddock-scheduler, --config, /usr/local/share/paddock/config/scheduler.yaml]
    working_dir: /etc/paddock/services/scheduler
    environment:
      <<: *addresses
      PADDOCK_DATABASE_URL: postgresql:///scheduler?user=scheduler
      PADDOCK_JOIN_SCHEDULER_ADDRESS: scheduler:8718
    healthcheck:
      <<: *healthy
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9718/readyz"]

  template-builder:
    <<: *service
    user: paddock-builder
    command: [paddock-template-builder, --config, /usr/local/share/paddock/config/template-builder.yaml]
    working_dir: /etc/paddock/services/template-builder
    environment:
      <<: *addresses
      PADDOCK_DATABASE_URL: postgresql:///template-builder?user=template-builder
    volumes: [*credentials, "builder:/var/lib/paddock-builder"]
    healthcheck:
      <<: *healthy
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9722/readyz"]

  tool-gateway:
    <<: *service
    user: paddock-tools
    command: [paddock-tool-gateway, --config, /usr/local/share/paddock/config/tool-gateway.yaml]
    working_dir: /etc/paddock/services/tool-gateway
    environment:
      <<: *addresses
      PADDOCK_DATABASE_URL: postgresql:///tool-gateway?user=tool-gateway
    healthcheck:
      <<: *healthy
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9728/readyz"]

  api-gateway:
    <<: *service
    user: paddock-gateway
    command: [paddock-api-gateway, --config, /usr/local/share/paddock/config/api-gateway.yaml]
    environment:
      <<: *addresses
      PADDOCK_PORTS_DOMAIN: http://paddock.localhost:8717
    volumes: [*credentials, "gateway:/var/lib/paddock-gateway"]
    # Without TLS, so for this machine alone.
    ports: ["127.0.0.1:8717:8717"]
    healthcheck:
      <<: *healthy
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9717/readyz"]

  join:
    <<: *services-image
    command: [/usr/local/share/paddock/container/join.sh]
    environment:
      PADDOCK_URL: http://api-gateway:8717
    volumes: [*credentials, *host-folder]
    depends_on:
      api-gateway: {condition: service_healthy}
      scheduler: {condition: service_healthy}

  host-helper:
    <<: *host-image
    restart: unless-stopped
    command: [paddock-host-helper, --config, /usr/local/share/paddock/config/host-helper.yaml]
    privileged: true
    network_mode: none
    oom_score_adj: -900
    # With these, VMs belong to the machine and not to this container.
    pid: host
    cgroup: host
    volumes:
      - {<<: *host-folder, bind: {propagation: rshared, create_host_path: true}}
      - /sys/fs/cgroup:/sys/fs/cgroup
      - /run/paddock-uids:/run/paddock-uids

  egress-gateway:
    <<: *host-image
    restart: unless-stopped
    command:
      - paddock-egress-gateway
      - --config=/usr/local/share/paddock/config/egress-gateway.yaml
      - --config=/var/lib/paddock-host/join/egress-gateway.yaml
      - --advertise=egress-gateway:8724
    # It gives each tenant's proxy namespaces and a root of its own, and then drops root.
    privileged: true
    stop_grace_period: 30s
    volumes: [*host-folder]
    depends_on:
      join: {condition: service_completed_successfully}
    healthcheck:
      <<: *healthy
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9724/readyz"]

  host-worker:
    <<: [*host-image, *confined]
    user: paddock-worker
    command:
      - paddock-host-worker
      - --config=/usr/local/share/paddock/config/host-worker.yaml
      - --config=/var/lib/paddock-host/join/host-worker.yaml
      - --advertise=host-worker:8723
    environment:
      PADDOCK_POOL_SIZE: "2"
    volumes: [*host-folder]
    depends_on:
      join: {condition: service_completed_successfully}
      host-helper: {condition: service_started, restart: true}
    healthcheck:
      <<: *healthy
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9723/readyz"]

  # docker compose run --rm backup create monday
  backup:
    <<: *servers-image
    profiles: [backup]
    entrypoint: [/usr/local/share/paddock/container/backup.sh]
    command: [--help]
    working_dir: /var/backups/paddock
    volumes:
      - credentials:/etc/paddock
      - store:/var/lib/paddock-store
      - /var/backups/paddock:/var/backups/paddock
    depends_on:
      postgres: {condition: service_healthy}

volumes:
  credentials:
  postgres:
  nats:
  store:
  builder:
  gateway:
