# The last stage is the server's image. docs/installing.md says how to run it.

FROM debian:12-slim AS build
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
WORKDIR /source
COPY scripts/packages/run.txt scripts/packages/
RUN apt-get update \
    && grep -v -e '^#' -e '^postgresql' scripts/packages/run.txt \
        | xargs apt-get install -y --no-install-recommends \
    && rm -rf /var/lib/apt/lists/*
COPY . .
RUN cmake -B build -DBUILD_TESTING=OFF \
    && cmake --build build --parallel "$(nproc)" \
    && cmake --install build --strip --prefix /staged

# PostgreSQL with PgQ, for compose.yaml.
FROM postgres:15-bookworm AS database
RUN apt-get update \
    && apt-get install -y --no-install-recommends postgresql-15-pgq3 \
    && rm -rf /var/lib/apt/lists/* \
    && echo 'create extension pgq;' >/docker-entrypoint-initdb.d/pgq.sql
USER postgres

FROM debian:12-slim AS server
# PostgreSQL is here for a server without --database, and for `backup`. It needs no system cluster.
RUN mkdir -p /etc/postgresql-common/createcluster.d \
    && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/none.conf \
    && apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates curl libcurl4 libevent-2.1-7 libevent-core-2.1-7 libevent-extra-2.1-7 \
        libevent-openssl-2.1-7 libjansson4 libpcre2-8-0 libpq5 librabbitmq4 libssl3 \
        postgresql-15 postgresql-15-pgq3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-log-init --home-dir /var/lib/pgque-amqp pgque-amqp \
    && install -d -m 0700 -o pgque-amqp -g pgque-amqp /var/lib/pgque-amqp
COPY --from=build /staged/bin/pgque-amqp /usr/local/bin/
# XDG_DATA_HOME only moves the default, so PGQUE_AMQP_DATABASE can still be given.
ENV PGQUE_AMQP_LISTEN=0.0.0.0:5672 PGQUE_AMQP_HTTP=0.0.0.0:15672 XDG_DATA_HOME=/var/lib
USER 10001:10001
VOLUME /var/lib/pgque-amqp
EXPOSE 5672 15672
HEALTHCHECK --interval=10s --timeout=5s --start-period=90s \
    CMD ["curl", "--fail", "--silent", "--show-error", "--noproxy", "*", "http://127.0.0.1:15672/health"]
ENTRYPOINT ["pgque-amqp"]
CMD ["serve"]
