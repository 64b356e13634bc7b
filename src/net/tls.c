#include "net/tls.h"

#include <openssl/err.h>
#include <string.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "codec/json.h"

/* As ALPN spells a protocol. */
static const uint8_t server_protocol[] = "\x0fpgque-amqp-node";

/* A session's app data is this if a server may call, and `server_protocol` once one has. */
static const char open_to_servers;

struct tls {
    const struct tls_settings *settings;
    SSL_CTX *context;
};

const char *tls_error_text(void)
{
    unsigned long error = ERR_get_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(error))
        return strerror(ERR_GET_REASON(error));
    const char *text = ERR_reason_error_string(error);
    return text ? text : "no cause given";
}

bool tls_expect_host(SSL *session, const char *host)
{
    return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host) ||
           (SSL_set1_host(session, host) && SSL_set_tlsext_host_name(session, host));
}

int tls_give_no_passphrase(char *buffer, int size, int writing, void *context)
{
    (void)buffer;
    (void)size;
    (void)writing;
    (void)context;
    return -1;
}

/* Another server proves itself with the database's secret, so it needs no certificate. */
static int on_hello(SSL *ssl, int *alert, void *context)
{
    (void)alert;
    (void)context;
    const uint8_t *list;
    size_t size;
    if (SSL_get_app_data(ssl) == &open_to_servers &&
        SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_application_layer_protocol_negotiation, &list,
                                  &size) &&
        size > 2 && bytes_equal(bytes_at(list + 2, size - 2), BYTES(server_protocol))) {
        SSL_set_verify(ssl, SSL_VERIFY_NONE, NULL);
        SSL_set_app_data(ssl, (void *)server_protocol);
    }
    return SSL_CLIENT_HELLO_SUCCESS;
}

bool tls_is_for_servers(const SSL *ssl)
{
    return SSL_get_app_data(ssl) == server_protocol;
}

SSL *tls_connect_to_server(void)
{
    static SSL_CTX *context;
    if (!context) {
        context = SSL_CTX_new(TLS_client_method());
        SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
        SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
        SSL_CTX_set_alpn_protos(context, server_protocol, sizeof server_protocol - 1);
    }
    SSL *ssl = SSL_new(context);
    SSL_set_connect_state(ssl);
    return ssl;
}

static bool read_files(SSL_CTX *context, const struct tls_settings *settings,
                       struct problem *problem)
{
    if (!SSL_CTX_use_certificate_chain_file(context, settings->certificate_file))
        return problem_set(problem, "cannot use --tls-cert %s: %s; give certificates in PEM",
                           settings->certificate_file, tls_error_text());
    if (!SSL_CTX_use_PrivateKey_file(context, settings->key_file, SSL_FILETYPE_PEM) ||
        !SSL_CTX_check_private_key(context))
        return problem_set(
            problem,
            "cannot use --tls-key %s: %s; give the key of --tls-cert, in PEM and not encrypted",
            settings->key_file, tls_error_text());
    if (!settings->authority_file)
        return true;
    if (!SSL_CTX_load_verify_file(context, settings->authority_file))
        return problem_set(problem, "cannot use --tls-ca %s: %s; give certificates in PEM",
                           settings->authority_file, tls_error_text());
    SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(settings->authority_file));
    SSL_CTX_set_verify(context,
                       SSL_VERIFY_PEER |
                           (settings->requires_certificate ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
                       NULL);
    return true;
}

bool tls_reload(struct tls *tls, struct problem *problem)
{
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
    /* Connections are long, so resuming one saves little, and would outlive a reload. */
    SSL_CTX_set_options(context,
                        SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_client_hello_cb(context, on_hello, NULL);
    SSL_CTX_set_default_passwd_cb(context, tls_give_no_passphrase);
    if (!read_files(context, tls->settings, problem)) {
        SSL_CTX_free(context);
        return false;
    }
    SSL_CTX_free(tls->context);
    tls->context = context;
    return true;
}

struct tls *tls_load(const struct tls_settings *settings, struct problem *problem)
{
    struct tls *tls = allocate_zeroed(sizeof *tls);
    tls->settings = settings;
    if (tls_reload(tls, problem))
        return tls;
    free(tls);
    return NULL;
}

void tls_free(struct tls *tls)
{
    if (tls)
        SSL_CTX_free(tls->context);
    free(tls);
}

SSL *tls_accept(const struct tls *tls)
{
    SSL *ssl = SSL_new(tls->context);
    SSL_set_accept_state(ssl);
    return ssl;
}

SSL *tls_accept_client_or_server(const struct tls *tls)
{
    SSL *ssl = tls_accept(tls);
    SSL_set_app_data(ssl, (void *)&open_to_servers);
    return ssl;
}

int tls_days_left(const struct tls *tls)
{
    int days = 0;
    int seconds = 0;
    ASN1_TIME_diff(&days, &seconds, NULL,
                   X509_get0_notAfter(SSL_CTX_get0_certificate(tls->context)));
    return days - (seconds < 0);
}

static bool print_common_name(BIO *out, const X509_NAME *subject)
{
    int place = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    return place >= 0 && X509_NAME_get_index_by_NID(subject, NID_commonName, place) < 0 &&
           ASN1_STRING_print_ex(out, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, place)),
                                ASN1_STRFLGS_UTF8_CONVERT) > 0;
}

static bool print_name(BIO *out, const X509_NAME *name)
{
    return X509_NAME_print_ex(out, name, 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB) > 0;
}

char *tls_peer_name(const struct tls *tls, const SSL *ssl)
{
    const X509 *certificate = SSL_get0_peer_certificate(ssl);
    if (!certificate || SSL_get_verify_result(ssl) != X509_V_OK)
        return NULL;
    const X509_NAME *subject = X509_get_subject_name(certificate);
    BIO *out = BIO_new(BIO_s_mem());
    bool is_printed = tls->settings->names_by_common_name ? print_common_name(out, subject)
                                                          : print_name(out, subject);
    char *data;
    size_t size = (size_t)BIO_get_mem_data(out, &data);
    char *name = is_printed && bytes_are_text(bytes_at(data, size))
                     ? format_text("%.*s", (int)size, data)
                     : NULL;
    BIO_free(out);
    return name;
}

static json_t *describe_name(const X509_NAME *name)
{
    BIO *out = BIO_new(BIO_s_mem());
    print_name(out, name);
    char *data;
    size_t size = (size_t)BIO_get_mem_data(out, &data);
    json_t *text = json_from_bytes(bytes_at(data, size));
    BIO_free(out);
    return text;
}

static json_t *describe_validity(const X509 *certificate)
{
    const ASN1_TIME *ends[] = {X509_get0_notBefore(certificate), X509_get0_notAfter(certificate)};
    char texts[2][32] = {0};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        struct tm time;
        if (ASN1_TIME_to_tm(ends[i], &time))
            strftime(texts[i], sizeof texts[i], "%FT%TZ", &time);
    }
    return json_sprintf("%s - %s", texts[0], texts[1]);
}

json_t *tls_describe(const SSL *ssl)
{
    json_t *details = json_pack(
        "{s:s, s:s}", "ssl_protocol", SSL_version(ssl) == TLS1_2_VERSION ? "tlsv1.2" : "tlsv1.3",
        "ssl_cipher", SSL_CIPHER_standard_name(SSL_get_current_cipher(ssl)));
    const X509 *certificate = SSL_get0_peer_certificate(ssl);
    if (certificate)
        json_object_update_new(
            details, json_pack("{s:o, s:o, s:o}", "peer_cert_subject",
                               describe_name(X509_get_subject_name(certificate)),
                               "peer_cert_issuer", describe_name(X509_get_issuer_name(certificate)),
                               "peer_cert_validity", describe_validity(certificate)));
    return details;
}
