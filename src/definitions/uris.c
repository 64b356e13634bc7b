#include "definitions/uris.h"

#include "client/uri.h"

#define MASK "******"

/* A local URI needs no login, so it gives its author all of its vhost. */
static bool check_rights(const struct uri *uri, const struct user *author,
                         struct bytes default_vhost, struct problem *problem)
{
    if (!author || !uri_is_local(uri))
        return true;
    struct bytes vhost = uri->vhost ? bytes_of_text(uri->vhost) : default_vhost;
    if (!grant_find(author, vhost))
        return problem_set(problem, "user \"%.*s\" may not connect to vhost \"%.*s\"",
                           PRINT_BYTES(author->name), PRINT_BYTES(vhost));
    return !uri->user || uri->password || bytes_are(author->name, uri->user) ||
           author->tags & TAG_ADMINISTRATOR ||
           problem_set(problem, "a URI that names another user must have the password");
}

bool uris_check(const json_t *value, const char *key, const struct user *author,
                struct bytes default_vhost, struct problem *problem)
{
    const json_t *given = json_object_get(value, key);
    bool is_fit = true;
    for (size_t i = 0; is_fit && i < (json_is_array(given) ? json_array_size(given) : 1); i++) {
        const json_t *text = json_is_array(given) ? json_array_get(given, i) : given;
        struct uri uri;
        struct problem fault;
        if (!json_is_string(text))
            return problem_set(problem, "%s should be a URI or a list of URIs", key);
        if (!uri_parse(&uri, json_text(text), &fault))
            return problem_set(problem, "%s is not a valid URI: %s", key, fault.text);
        is_fit = check_rights(&uri, author, default_vhost, problem);
        uri_free(&uri);
    }
    return is_fit;
}

static json_t *masked(const json_t *uri)
{
    char *text = uri_with_passwords_masked(json_text(uri), MASK);
    json_t *result = json_from_bytes(bytes_of_text(text));
    free(text);
    return result;
}

void uris_mask(json_t *value, const char *key)
{
    const json_t *given = json_object_get(value, key);
    json_t *result = json_is_array(given) ? json_array() : masked(given);
    for (size_t i = 0; i < json_array_size(given); i++)
        json_array_append_new(result, masked(json_array_get(given, i)));
    json_object_set_new(value, key, result);
}
