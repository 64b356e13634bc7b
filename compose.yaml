# The server and its PostgreSQL. Set both passwords in the environment or in .env, and run
# `docker compose up`. They count only at the first start, when the volume is new.
services:
  broker:
    build:
      context: .
      target: server
    environment:
      PGQUE_AMQP_DATABASE: host=database user=postgres dbname=broker
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
      PGQUE_AMQP_DEFAULT_USER: ${PGQUE_AMQP_DEFAULT_USER:-admin}
      PGQUE_AMQP_DEFAULT_PASS: ${PGQUE_AMQP_DEFAULT_PASS:?choose a password for the first user}
    ports:
      - "127.0.0.1:5672:5672"
      - "127.0.0.1:15672:15672"
    depends_on: # so that the database stops last, and takes the server's last save
      - database
    cap_drop: [ALL]
    restart: unless-stopped
    stop_grace_period: 1m

  database:
    build:
      context: .
      target: database
    command: [postgres, -c, max_locks_per_transaction=1024]
    environment:
      POSTGRES_DB: broker
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 10s
    volumes:
      - database:/var/lib/postgresql/data
    restart: unless-stopped

volumes:
  database:
