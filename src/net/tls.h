/* The server's certificate and the rules for its clients', which can be loaded again. */
#pragma once

#include <jansson.h>
#include <openssl/ssl.h>

#include "base/log.h"

struct tls_settings {
    const char *certificate_file; /* the chain, leaf first */
    const char *key_file;
    const char *authority_file; /* NULL if clients are not asked for a certificate */
    bool requires_certificate;
    bool names_by_common_name; /* and not by the whole subject */
};

struct tls;

/* Borrows `settings`. NULL on failure. */
struct tls *tls_load(const struct tls_settings *settings, struct problem *problem);

/* Reads the files again, for later connections. After a failure the old ones stay in use. */
bool tls_reload(struct tls *tls, struct problem *problem);

/* Accepts NULL. */
void tls_free(struct tls *tls);

/* The server's end of a new connection. The caller gives it a socket, and frees it. */
SSL *tls_accept(const struct tls *tls);

/* The same, but one who calls as a server is asked for no certificate. The caller must check
 * tls_is_for_servers before it serves a client. */
SSL *tls_accept_client_or_server(const struct tls *tls);

/* The dialling end of a link between servers. It checks no certificate: the HMAC ties the
 * database's secret to this very session. */
SSL *tls_connect_to_server(void);

/* Whether an accepted connection came from tls_connect_to_server, and so skipped the checks. */
bool tls_is_for_servers(const SSL *ssl);

/* The user name in the peer's verified certificate, for the caller to free, or NULL. */
char *tls_peer_name(const struct tls *tls, const SSL *ssl);

/* A new object with the version, the cipher and the peer's certificate, under the keys of
 * RabbitMQ's connections. Call it after the handshake. */
json_t *tls_describe(const SSL *ssl);

/* Whole days until the server's certificate expires; negative once it has. */
int tls_days_left(const struct tls *tls);

/* Why the last call to OpenSSL failed. Empties its queue of errors. */
const char *tls_error_text(void);

/* Makes a client's session accept only a certificate for `host`, a name or an address. */
bool tls_expect_host(SSL *session, const char *host);

/* For SSL_CTX_set_default_passwd_cb: OpenSSL would otherwise ask at the terminal. */
int tls_give_no_passphrase(char *buffer, int size, int writing, void *context);
