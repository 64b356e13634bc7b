#include "client/uri.h"

#include <ctype.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/memory.h"

enum { AMQP_PORT = 5672, AMQPS_PORT = 5671, NAME_MAX_BYTES = 255 };

/* Each is still encoded, and has no data if it is absent. */
struct parts {
    struct bytes scheme, user, password, address, vhost, query;
};

/* Cuts `text` at the first `separator`, and returns what followed that. */
static struct bytes cut(struct bytes *text, char separator)
{
    const uint8_t *at = text->size ? memchr(text->data, separator, text->size) : NULL;
    if (!at)
        return (struct bytes){0};
    struct bytes rest = bytes_after(*text, (size_t)(at - text->data) + 1);
    text->size -= rest.size + 1;
    return rest;
}

static size_t span_without(struct bytes text, const char *stops)
{
    size_t size = 0;
    while (size < text.size && !(text.data[size] && strchr(stops, text.data[size])))
        size++;
    return size;
}

/* The credentials end at the last @ before the query, so that a password with a bare slash or @
 * never passes for a host. A ? begins the query only if a key and = follow it before any @. */
static const uint8_t *find_end_of_credentials(struct bytes text)
{
    const uint8_t *end = NULL;
    for (size_t i = 0; i < text.size; i++) {
        struct bytes rest = bytes_after(text, i + 1);
        if (text.data[i] == '@')
            end = text.data + i;
        else if (text.data[i] == '?' && span_without(rest, "=@?") < span_without(rest, "@?"))
            break;
    }
    return end;
}

static struct parts split(struct bytes text)
{
    struct parts parts = {0};
    size_t size = span_without(text, ":/@");
    if (bytes_start_with(bytes_after(text, size), BYTES("://"))) {
        parts.scheme = bytes_at(text.data, size);
        text = bytes_after(text, size + 3);
    }
    const uint8_t *end = find_end_of_credentials(text);
    if (end) {
        parts.user = bytes_at(text.data, (size_t)(end - text.data));
        text = bytes_after(text, parts.user.size + 1);
        parts.password = cut(&parts.user, ':');
    }
    parts.query = cut(&text, '?');
    parts.vhost = cut(&text, '/');
    parts.address = text;
    return parts;
}

static bool decode(struct bytes text, char **decoded)
{
    if (!text.data)
        return true;
    free(*decoded);
    char *out = *decoded = allocate_zeroed(text.size + 1);
    for (struct bytes next; take_bytes(&text, 1, &next); out++) {
        *out = (char)next.data[0];
        if (*out == '%') {
            if (!take_bytes(&text, 2, &next) || !isxdigit(next.data[0]) || !isxdigit(next.data[1]))
                return false;
            *out = (char)strtol((char[]){(char)next.data[0], (char)next.data[1], 0}, NULL, 16);
        }
        if (!*out)
            return false;
    }
    return true;
}

static bool is_word(struct bytes text, const char *word)
{
    return text.size == strlen(word) && strncasecmp((const char *)text.data, word, text.size) == 0;
}

static bool read_number(struct bytes text, int64_t most, int64_t *number)
{
    return bytes_to_integer(text, number) && *number >= 0 && *number <= most;
}

static bool read_address(struct uri *uri, struct bytes host)
{
    struct bytes port;
    if (bytes_start_with(host, BYTES("["))) {
        host = bytes_after(host, 1);
        struct bytes rest = cut(&host, ']');
        port = cut(&rest, ':');
        if (!rest.data || rest.size || !host.size)
            return false;
    } else {
        port = cut(&host, ':');
    }
    int64_t number = uri->is_secure ? AMQPS_PORT : AMQP_PORT;
    if (port.data && !(host.size && read_number(port, UINT16_MAX, &number) && number))
        return false;
    uri->port = (uint16_t)number;
    return !host.size || (decode(host, &uri->host) && strlen(uri->host) <= NAME_MAX_BYTES &&
                          !strpbrk(uri->host, " \t\r\n#[]"));
}

static bool read_mechanism(struct uri *uri, struct bytes name)
{
    const struct bytes module = BYTES("amqp_auth_mechanisms:");
    if (bytes_start_with(name, module))
        name = bytes_after(name, module.size);
    unsigned mechanism = is_word(name, "plain") * URI_PLAIN +
                         is_word(name, "amqplain") * URI_AMQPLAIN +
                         is_word(name, "external") * URI_EXTERNAL;
    uri->mechanisms |= mechanism;
    return mechanism;
}

static bool read_tls_option(struct uri *uri, struct bytes key, struct bytes value)
{
    if (bytes_are(key, "cacertfile"))
        return decode(value, &uri->cacertfile);
    if (bytes_are(key, "certfile"))
        return decode(value, &uri->certfile);
    if (bytes_are(key, "keyfile"))
        return decode(value, &uri->keyfile);
    if (bytes_are(key, "password"))
        return decode(value, &uri->key_password);
    if (bytes_are(key, "server_name_indication"))
        return decode(value, &uri->server_name_indication);
    if (bytes_are(key, "depth"))
        return read_number(value, UINT8_MAX, &uri->depth);
    if (!bytes_are(key, "verify"))
        return true;
    uri->skips_verification = bytes_are(value, "verify_none");
    return uri->skips_verification || bytes_are(value, "verify_peer");
}

/* As RabbitMQ does, this ignores a key that it does not know. */
static bool read_option(struct uri *uri, struct bytes key, struct bytes value)
{
    if (bytes_are(key, "heartbeat"))
        return read_number(value, UINT16_MAX, &uri->heartbeat);
    if (bytes_are(key, "connection_timeout"))
        return read_number(value, UINT32_MAX, &uri->connection_timeout);
    if (bytes_are(key, "frame_max"))
        return read_number(value, UINT32_MAX, &uri->frame_max);
    if (bytes_are(key, "channel_max"))
        return read_number(value, UINT16_MAX, &uri->channel_max);
    if (bytes_are(key, "auth_mechanism"))
        return read_mechanism(uri, value);
    return !uri->is_secure || read_tls_option(uri, key, value);
}

static bool has_any(struct bytes text, const char *characters)
{
    return span_without(text, characters) < text.size;
}

/* Anywhere else in a query, an @ is more likely the end of a password that has a bare ?. */
static bool may_hold_at_sign(struct bytes key)
{
    return bytes_are(key, "cacertfile") || bytes_are(key, "certfile") ||
           bytes_are(key, "keyfile") || bytes_are(key, "password");
}

static bool read_query(struct uri *uri, struct bytes query, struct problem *problem)
{
    uri->mechanisms = 0;
    while (query.size) {
        struct bytes key = query;
        query = cut(&key, '&');
        struct bytes value = cut(&key, '=');
        if (has_any(key, "@") || (has_any(value, "@") && !may_hold_at_sign(key)))
            return problem_set(problem, "the URI has an @ after a ?; percent-encode its password");
        if (value.data && !read_option(uri, key, value))
            return problem_set(problem, "the URI's %.*s is not valid", PRINT_BYTES(key));
    }
    if (!uri->mechanisms)
        uri->mechanisms = uri_empty().mechanisms;
    return true;
}

static bool read_parts(struct uri *uri, struct parts parts, struct problem *problem)
{
    uri->is_secure = is_word(parts.scheme, "amqps");
    if (!uri->is_secure && !is_word(parts.scheme, "amqp"))
        return problem_set(problem, "the URI does not begin with amqp:// or amqps://");
    if (has_any(parts.user, "/") || has_any(parts.password, "/") ||
        !decode(parts.user, &uri->user) || !decode(parts.password, &uri->password))
        return problem_set(problem, "the URI's user or password is not valid; percent-encode it");
    if (!read_address(uri, parts.address))
        return problem_set(problem, "the URI's host or port is not valid");
    if (has_any(parts.vhost, "/") || !decode(parts.vhost, &uri->vhost) ||
        (uri->vhost && strlen(uri->vhost) > NAME_MAX_BYTES))
        return problem_set(problem, "the URI's vhost is not valid; percent-encode it, with %%2F "
                                    "for a slash");
    return read_query(uri, parts.query, problem);
}

struct uri uri_empty(void)
{
    return (struct uri){.port = AMQP_PORT,
                        .mechanisms = URI_PLAIN | URI_AMQPLAIN,
                        .heartbeat = URI_UNSET,
                        .connection_timeout = URI_UNSET,
                        .frame_max = URI_UNSET,
                        .channel_max = URI_UNSET,
                        .depth = URI_UNSET};
}

bool uri_parse(struct uri *uri, struct bytes text, struct problem *problem)
{
    *uri = uri_empty();
    if (read_parts(uri, split(text), problem))
        return true;
    uri_free(uri);
    return false;
}

static void for_each_text(struct uri *uri, void (*visit)(char **text))
{
    char **texts[] = {&uri->user,    &uri->password,     &uri->host,
                      &uri->vhost,   &uri->cacertfile,   &uri->certfile,
                      &uri->keyfile, &uri->key_password, &uri->server_name_indication};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i])
            visit(texts[i]);
}

static void duplicate(char **text)
{
    *text = format_text("%s", *text);
}

static void release(char **text)
{
    free(*text);
    *text = NULL;
}

struct uri uri_copy(const struct uri *uri)
{
    struct uri copy = *uri;
    for_each_text(&copy, duplicate);
    return copy;
}

void uri_free(struct uri *uri)
{
    for_each_text(uri, release);
}

static void add_between(struct buffer *out, const char *before, struct bytes part,
                        const char *after)
{
    if (!part.data)
        return;
    buffer_add(out, bytes_of_text(before));
    buffer_add(out, part);
    buffer_add(out, bytes_of_text(after));
}

static char *end_text(struct buffer *out)
{
    buffer_add_u8(out, 0);
    return (char *)out->data;
}

char *uri_without_credentials(struct bytes text)
{
    struct parts parts = split(text);
    struct buffer out = {0};
    struct uri uri;
    struct problem problem;
    add_between(&out, "", parts.scheme, "://");
    /* In a text that is not valid, what looks like an address may be a password. */
    if (uri_parse(&uri, text, &problem)) {
        buffer_add(&out, parts.address);
        add_between(&out, "/", parts.vhost, "");
    }
    uri_free(&uri);
    return end_text(&out);
}

static void add_masked_query(struct buffer *out, struct bytes query, const char *mask)
{
    for (const char *separator = "?"; query.data; separator = "&") {
        struct bytes key = query;
        query = cut(&key, '&');
        struct bytes value = cut(&key, '=');
        add_between(out, separator, key, "");
        add_between(out, "=",
                    value.data && bytes_are(key, "password") ? bytes_of_text(mask) : value, "");
    }
}

char *uri_with_passwords_masked(struct bytes text, const char *mask)
{
    struct parts parts = split(text);
    struct buffer out = {0};
    struct uri uri;
    struct problem problem;
    add_between(&out, "", parts.scheme, "://");
    if (!uri_parse(&uri, text, &problem)) {
        buffer_add(&out, bytes_of_text(mask));
        return end_text(&out);
    }
    uri_free(&uri);
    add_between(&out, "", parts.user, parts.password.data ? ":" : "@");
    if (parts.password.data)
        add_between(&out, "", bytes_of_text(mask), "@");
    buffer_add(&out, parts.address);
    add_between(&out, "/", parts.vhost, "");
    add_masked_query(&out, parts.query, mask);
    return end_text(&out);
}
