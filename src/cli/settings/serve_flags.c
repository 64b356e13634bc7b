#include "cli/settings/serve_flags.h"

#include "base/memory.h"
#include "cli/settings/options.h"

#define FIELD(name) offsetof(struct options, name)

const struct flag serve_flags[] = {
    {"--config", &file_kind, FIELD(config_file), NULL, "read settings from lines of key = value"},
    {"--database", &conninfo_kind, FIELD(server.database), NULL,
     "use an existing PostgreSQL database; \"\" takes all from libpq's environment"},
    {"--database-file", &value_file_kind, 0, NULL, "read --database from a file"},
    {"--data-dir", &directory_kind, FIELD(server.data_dir), NULL,
     "where the private PostgreSQL lives, without --database\n"
     "      (default ~/.local/share/pgque-amqp; for root, /var/lib/pgque-amqp)"},
    {"--database-wait", &duration_or_off_kind, FIELD(server.database_wait_ms), "60s",
     "at start, wait this long for a PostgreSQL that is not up yet"},
    {"--database-timeout", &duration_kind, FIELD(server.database_timeout_ms), "30s",
     "give up a connection on which PostgreSQL is silent this long, and make another"},
    {"--publish-lanes", &lanes_kind, FIELD(server.publish_lanes), "4",
     "commit publishes to different queues on up to this many connections, while one is too few"},
    {"--outage-timeout", &duration_or_off_kind, FIELD(server.limits.outage_ms), "5m",
     "close clients' connections when PostgreSQL has not committed for this long"},
    {"--default-user", &name_kind, FIELD(server.first_user.name), NULL,
     "the administrator that a new database gets (default guest); also RABBITMQ_DEFAULT_USER"},
    {"--default-user-file", &value_file_kind, 0, NULL, "read --default-user from a file"},
    {"--default-pass", &password_kind, FIELD(server.first_user.password), NULL,
     "that user's password (default guest); also RABBITMQ_DEFAULT_PASS"},
    {"--default-pass-file", &value_file_kind, 0, NULL, "read --default-pass from a file"},
    {"--default-vhost", &name_kind, FIELD(server.first_user.vhost), NULL,
     "the vhost of events, and of a new database (default /); also RABBITMQ_DEFAULT_VHOST"},
    {"--load-definitions", &path_kind, FIELD(definitions_path), NULL,
     "import this file, or each file of this directory, before clients are let in"},
    {"--listen", &address_or_off_kind, FIELD(server.listen), "127.0.0.1:5672",
     "address for AMQP clients"},
    {"--http", &address_or_off_kind, FIELD(server.http), "127.0.0.1:15672",
     "address for the HTTP API and the health check"},
    {"--https", &address_or_off_kind, FIELD(server.https), "off", "address for the same over TLS"},
    {"--tls-listen", &address_or_off_kind, FIELD(server.tls_listen), "off",
     "address for AMQP over TLS"},
    {"--advertise", &address_or_off_kind, FIELD(server.advertise), "off",
     "where other servers reach --tls-listen, or without that --listen, if not at that address"},
    {"--proxy-protocol-from", &networks_kind, FIELD(server.amqp.proxies), "off",
     "addresses and networks of the proxies whose AMQP connections begin with a PROXY header"},
    {"--http-proxy-protocol-from", &networks_kind, FIELD(server.http_proxies), "off",
     "the same for --http and --https"},
    {"--tls-cert", &file_kind, FIELD(server.tls.certificate_file), NULL,
     "the server's certificate and its chain, in PEM; SIGHUP reads the TLS files again"},
    {"--tls-key", &file_kind, FIELD(server.tls.key_file), NULL,
     "its private key, in PEM, not encrypted"},
    {"--tls-ca", &file_kind, FIELD(server.tls.authority_file), NULL,
     "ask clients for a certificate, and trust those signed by these authorities"},
    {"--tls-client-cert", &requirement_kind, FIELD(server.tls.requires_certificate), "optional",
     "whether a client must have a certificate"},
    {"--tls-login-from", &name_source_kind, FIELD(server.tls.names_by_common_name),
     "distinguished-name", "the part of a client's certificate that names its user, for EXTERNAL"},
    {"--auth-mechanisms", &mechanisms_kind, FIELD(server.amqp.mechanisms),
     "PLAIN,AMQPLAIN,EXTERNAL",
     "how AMQP clients may log in, in the order offered; ANONYMOUS needs no password"},
    {"--anonymous-user", &text_kind, FIELD(server.amqp.anonymous_user), "guest",
     "the user whom ANONYMOUS logs in"},
    {"--memory-limit", &memory_size_kind, FIELD(server.limits.memory), "256M",
     "memory for messages"},
    {"--max-message-size", &message_size_kind, FIELD(server.limits.message_size), "16M",
     "largest message body accepted"},
    {"--max-transaction-size", &size_kind, FIELD(server.limits.transaction_size), NULL,
     "most that one transaction may publish (default and at most: half the memory limit)"},
    {"--max-connections", &count_kind, FIELD(server.amqp.connections), "65536", "AMQP connections"},
    {"--max-channels", &channels_kind, FIELD(server.amqp.channels), "2047",
     "channels on one connection"},
    {"--max-consumers", &count_kind, FIELD(server.limits.consumers), "65536",
     "consumers on one channel"},
    {"--max-queues", &count_kind, FIELD(server.limits.queues), "100000", "queues"},
    {"--max-exchanges", &count_kind, FIELD(server.limits.exchanges), "100000",
     "declared exchanges"},
    {"--max-bindings", &count_kind, FIELD(server.limits.bindings), "1000000", "bindings"},
    {"--max-table-depth", &depth_kind, FIELD(server.limits.table_depth), "64",
     "nesting of field tables"},
    {"--max-login-size", &login_size_kind, FIELD(server.amqp.login_bytes), "8K",
     "most that a client may send before it has logged in"},
    {"--max-http-body", &message_size_kind, FIELD(server.http_body_size), "32M",
     "largest body of an HTTP request"},
    {"--handshake-timeout", &duration_kind, FIELD(server.amqp.handshake_ms), "10s",
     "time from a client's connect to connection.open, with TLS and the login"},
    {"--product", &text_kind, FIELD(server.amqp.product), "RabbitMQ",
     "product name announced to clients"},
    {"--product-version", &text_kind, FIELD(server.amqp.product_version), NULL,
     "version announced to clients (default " AMQP_PRODUCT_VERSION ", and " API_PRODUCT_VERSION
     " in the HTTP API)"},
    {"--log-level", &log_level_kind, FIELD(log_level), "info", "debug, info, warning or error"},
    {"--log-format", &log_format_kind, FIELD(logs_json), "text", "lines of text, or of JSON"},
};

const size_t serve_flag_count = COUNT_OF(serve_flags);

void serve_flags_print(FILE *out)
{
    for (size_t i = 0; i < serve_flag_count; i++) {
        const struct flag *flag = &serve_flags[i];
        fprintf(out, "  %s %s\n      %s", flag->name, flag->kind->placeholder, flag->help);
        if (flag->default_value)
            fprintf(out, " (default %s)", flag->default_value);
        fputc('\n', out);
    }
}
