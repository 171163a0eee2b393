# Three images, each a --target:
#   services   the CLI and every service that is not a host's
#   host       those, QEMU and the guest images
#   servers    those, and Debian's Postgres and NATS, for docker-compose.yml

FROM debian:12 AS tools
WORKDIR /src
COPY deploy/install-packages.sh deploy/lib.sh deploy/packages deploy/
RUN deploy/install-packages.sh

FROM tools AS programs
COPY . .
RUN cmake -S . -B build -G Ninja && cmake --build build
RUN DESTDIR=/out cmake --install build

# The kernel and the template come before the agent, so that a new release keeps their layer.
FROM tools AS guests
COPY deploy/images deploy/images
RUN apt-get update && deploy/images/build.sh --out /images kernel base
COPY --from=programs /src/build/bin/paddock-guest-agent .
RUN deploy/images/build.sh --out /images --agent paddock-guest-agent initramfs

FROM debian:12-slim AS runtime
COPY deploy/container/packages /tmp/packages
RUN apt-get update && sed 's/#.*//' /tmp/packages | xargs apt-get install --yes --no-install-recommends \
    && rm -r /tmp/packages /var/lib/apt/lists/*
COPY deploy/systemd/paddock.sysusers /usr/local/lib/sysusers.d/paddock.conf
COPY deploy/container/*.sh /usr/local/share/paddock/container/
RUN /usr/local/share/paddock/container/furnish.sh /
CMD ["paddock", "--help"]

FROM runtime AS host
RUN apt-get update && apt-get install --yes --no-install-recommends qemu-system-x86 \
    && rm -r /var/lib/apt/lists/*
COPY --from=guests /images/templates /usr/local/share/paddock/images/templates
COPY --from=guests /images/vmlinux /images/kernel-release /images/modules.erofs /images/initramfs.cpio \
    /usr/local/share/paddock/images/
COPY --from=programs /out/ /

FROM runtime AS servers
RUN mkdir -p /etc/postgresql-common/createcluster.d \
    && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/paddock.conf \
    && apt-get update && apt-get install --yes --no-install-recommends nats-server postgresql-15 \
    && rm -r /var/lib/apt/lists/*
COPY --from=programs /out/ /

FROM runtime AS services
COPY --from=programs /out/ /
