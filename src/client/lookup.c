#include "client/lookup.h"

#include <stdio.h>

#include "base/memory.h"
#include "net/tls.h"

struct lookup {
    struct uri uri;
    bool loads_tls;
    looked_up_fn *done;
    void *context;
    struct lookup_result result;
};

static bool load_identity(SSL_CTX *tls, const struct uri *uri)
{
    if (uri->key_password)
        SSL_CTX_set_default_passwd_cb_userdata(tls, uri->key_password);
    else
        SSL_CTX_set_default_passwd_cb(tls, tls_give_no_passphrase);
    bool is_loaded = SSL_CTX_use_certificate_chain_file(tls, uri->certfile) &&
                     SSL_CTX_use_PrivateKey_file(tls, uri->keyfile ? uri->keyfile : uri->certfile,
                                                 SSL_FILETYPE_PEM) &&
                     SSL_CTX_check_private_key(tls);
    SSL_CTX_set_default_passwd_cb_userdata(tls, NULL);
    return is_loaded;
}

static bool load_tls(const struct uri *uri, struct lookup_result *result)
{
    SSL_CTX *tls = result->tls = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_options(tls, SSL_OP_IGNORE_UNEXPECTED_EOF);
    if (uri->certfile && !load_identity(tls, uri))
        return problem_set(&result->problem, "cannot use certfile and keyfile: %s",
                           tls_error_text());
    if (uri->skips_verification)
        return true;
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    if (uri->depth != URI_UNSET)
        SSL_CTX_set_verify_depth(tls, (int)uri->depth);
    return (uri->cacertfile ? SSL_CTX_load_verify_file(tls, uri->cacertfile)
                            : SSL_CTX_set_default_verify_paths(tls)) ||
           problem_set(&result->problem, "cannot use cacertfile: %s", tls_error_text());
}

static void run_lookup(void *argument)
{
    struct lookup *lookup = argument;
    if (lookup->loads_tls && !load_tls(&lookup->uri, &lookup->result))
        return;
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%hu", lookup->uri.port);
    int error = getaddrinfo(lookup->uri.host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                            &lookup->result.addresses);
    if (error)
        problem_set(&lookup->result.problem, "cannot find the host: %s", gai_strerror(error));
}

static void lookup_free(void *argument)
{
    struct lookup *lookup = argument;
    if (lookup->result.addresses)
        freeaddrinfo(lookup->result.addresses);
    SSL_CTX_free(lookup->result.tls);
    uri_free(&lookup->uri);
    free(lookup);
}

static void hand_over(void *argument)
{
    struct lookup *lookup = argument;
    lookup->done(lookup->context, &lookup->result);
    lookup->result = (struct lookup_result){0};
    lookup_free(lookup);
}

struct thread *lookup_start(struct event_base *base, const struct uri *uri, bool loads_tls,
                            looked_up_fn *done, void *context)
{
    static const struct thread_calls calls = {run_lookup, hand_over, lookup_free};
    struct lookup *lookup = allocate(sizeof *lookup);
    *lookup = (struct lookup){uri_copy(uri), loads_tls, done, context,
                              .result.problem = {"cannot start a thread to find the host"}};
    return thread_start(base, &calls, lookup);
}
