FROM debian:12
WORKDIR /opt/paddock
COPY deploy/install-packages.sh deploy/lib.sh deploy/packages deploy/
RUN deploy/install-packages.sh
COPY . .
RUN cmake -S . -B build -G Ninja && cmake --build build
ENV PATH=/opt/paddock/build/bin:$PATH
ENTRYPOINT ["/opt/paddock/deploy/container/serve.sh"]
