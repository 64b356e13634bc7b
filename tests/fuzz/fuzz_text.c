/* The small parsers of text. Each of them gets every input. */
#include <errno.h>
#include <inttypes.h>
#include <sys/queue.h>

#include <event2/http.h>
#include <event2/keyvalq_struct.h>

#include "admin/calls/continuation.h"
#include "admin/http/query.h"
#include "amqp/credentials.h"
#include "base/address.h"
#include "base/iso_time.h"
#include "base/networks.h"
#include "base/pattern.h"
#include "base/printable.h"
#include "broker/queue/interval.h"
#include "broker/reply_address.h"
#include "cli/client/url.h"
#include "client/uri.h"
#include "codec/json.h"
#include "store/pg/values.h"
#include "target.h"

#define YEAR_10000 INT64_C(253402300800000000)

static void check_utf8(struct bytes input)
{
    json_t *string = json_stringn((const char *)input.data, input.size);
    EXPECT(bytes_are_utf8(input) == (string != NULL));
    EXPECT(!string || bytes_are_utf8(bytes_cut_between_characters(input, input.size / 2)));
    json_decref(string);

    char *printable = allocate(PRINTABLE_SIZE(input.size));
    printable_write(printable, input);
    EXPECT(bytes_are_text(bytes_of_text(printable)) && !strpbrk(printable, "\r\n\033\177"));
    free(printable);
}

static void check_base64(struct bytes input)
{
    struct buffer encoded = {0};
    struct buffer decoded = {0};
    buffer_add_base64(&encoded, input);
    EXPECT(buffer_add_from_base64(&decoded, buffer_bytes(&encoded)));
    EXPECT_BYTES(buffer_bytes(&decoded), input);
    encoded.size = decoded.size = 0;
    bool is_valid = buffer_add_from_base64(&decoded, input);
    buffer_add_base64(&encoded, buffer_bytes(&decoded));
    EXPECT_NUMBER(encoded.size, is_valid ? input.size : 0);
    buffer_free(&encoded);
    buffer_free(&decoded);
}

/* The input is first the header, and then what a header encodes. */
static void check_authorization(struct bytes input, const char *text)
{
    struct buffer header = {0};
    struct buffer decoded = {0};
    struct credentials read;
    if (credentials_from_basic(text, &decoded, &read))
        EXPECT_NUMBER(read.name.size + 1 + read.password.size, decoded.size);
    decoded.size = 0;
    buffer_add(&header, BYTES("bASIC "));
    buffer_add_base64(&header, input);
    buffer_add(&header, BYTES("\0"));
    const uint8_t *colon = memchr(input.data, ':', input.size);
    EXPECT(credentials_from_basic((const char *)header.data, &decoded, &read) == (colon != NULL));
    if (colon) {
        EXPECT_BYTES(read.name, bytes_at(input.data, (size_t)(colon - input.data)));
        EXPECT_BYTES(read.password, bytes_after(input, read.name.size + 1));
    }
    buffer_free(&header);
    buffer_free(&decoded);
}

static void check_integer(struct bytes input, const char *text)
{
    int64_t value;
    char *end;
    int64_t wanted = strtoll(text, &end, 10);
    if (bytes_to_integer(input, &value))
        EXPECT(end == text + input.size && value == (wanted == INT64_MIN ? -INT64_MAX : wanted));
    if (interval_parse(input, &value))
        EXPECT(end + 1 == text + input.size && wanted > 0 &&
               (value == INT64_MAX || value / 1000 % wanted == 0));
}

static void check_time(struct bytes input)
{
    int64_t time, again;
    char text[ISO_TIME_SIZE];
    if (iso_time_parse(input, &time) && time < YEAR_10000)
        EXPECT(iso_time_parse(bytes_of_text(iso_time_format(time, text)), &again) && again == time);
}

static void check_address(const char *text)
{
    struct address address, again;
    if (!address_parse(text, &address))
        return;
    char *written = format_text("[%s]:%u", address.host, address.port);
    EXPECT(address_parse(written, &again) && again.port == address.port);
    EXPECT_TEXT(again.host, address.host);
    free(written);
}

static void check_networks(const char *text)
{
    struct networks networks;
    if (!networks_parse(text, &networks))
        return;
    EXPECT(networks.count > 0 && networks.count <= MOST_NETWORKS);
    for (size_t i = 0; i < networks.count; i++)
        EXPECT(networks.list[i].bits <= 128 && networks_contain(&networks, networks.list[i].ip));
}

static bool is_same_or_absent(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

/* Frees `shown`, which must lead to the same place as `uri`, and have these for its secrets. */
static void check_shown_uri(char *shown, const struct uri *uri, const char *password,
                            const char *key_password)
{
    struct uri again;
    struct problem problem;
    EXPECT(uri_parse(&again, bytes_of_text(shown), &problem));
    EXPECT(is_same_or_absent(again.host, uri->host) && again.port == uri->port);
    EXPECT(is_same_or_absent(again.vhost, uri->vhost) && again.is_secure == uri->is_secure);
    EXPECT(is_same_or_absent(again.password, password));
    EXPECT(is_same_or_absent(again.key_password, key_password));
    uri_free(&again);
    free(shown);
}

static void check_uri(struct bytes input, bool has_nul)
{
    struct uri uri;
    struct problem problem = {""};
    char *plain = uri_without_credentials(input);
    char *masked = uri_with_passwords_masked(input, "*");
    bool is_valid = uri_parse(&uri, input, &problem);
    EXPECT(is_valid != (*problem.text != '\0'));
    EXPECT(is_valid || !strchr(masked, '@'));
    if (is_valid && !has_nul) {
        EXPECT(uri.port && (!uri.vhost || strlen(uri.vhost) <= UINT8_MAX));
        check_shown_uri(plain, &uri, NULL, NULL);
        check_shown_uri(masked, &uri, uri.password ? "*" : NULL, uri.key_password ? "*" : NULL);
    } else {
        free(plain);
        free(masked);
    }
    uri_free(&uri);
}

static void check_url(const char *text)
{
    struct url url;
    if (url_parse(&url, text))
        EXPECT(url.port >= 0 && url.port <= UINT16_MAX && strstr(url.authority, url.host) &&
               *url.path == '/');
    url_free(&url);
}

static void check_query(const char *text)
{
    struct evkeyvalq query = TAILQ_HEAD_INITIALIZER(query);
    struct problem problem = {""};
    EXPECT(query_parse(text, &query, &problem) != (*problem.text != '\0'));
    for (const struct evkeyval *each = query.tqh_first; each; each = each->next.tqe_next)
        EXPECT(*each->key);
    evhttp_clear_headers(&query);
}

static void check_continuation(const char *text)
{
    struct search_place place = {0}, again = {0};
    struct buffer queue = {0}, queue_again = {0};
    if (continuation_parse(text, &place, &queue)) {
        char *written = continuation_format(&place, buffer_bytes(&queue));
        EXPECT(continuation_parse(written, &again, &queue_again) && again.id == place.id);
        EXPECT(is_same_or_absent(again.detail, place.detail));
        EXPECT_BYTES(buffer_bytes(&queue_again), buffer_bytes(&queue));
        free(written);
    }
    free(place.detail);
    free(again.detail);
    buffer_free(&queue);
    buffer_free(&queue_again);
}

static void check_set(const char *text)
{
    struct range_set set = {0};
    set_from_text(&set, text);
    for (size_t i = 0; i < set.count; i++)
        EXPECT(set.ranges[i].start < set.ranges[i].end &&
               (i == 0 || set.ranges[i - 1].end < set.ranges[i].start));
    char *written = set_to_text(&set);
    set_from_text(&set, written);
    char *again = set_to_text(&set);
    EXPECT_TEXT(again, written);
    free(written);
    free(again);
    range_set_free(&set);
}

static void check_pattern(struct bytes input)
{
    struct problem problem = {""};
    struct pattern *pattern = pattern_compile(input, &problem);
    EXPECT(!pattern == (*problem.text != '\0'));
    bool is_literal = true;
    for (size_t i = 0; i < input.size; i++)
        is_literal &= !strchr("\\^$.[|()?*+{", input.data[i]);
    if (is_literal)
        EXPECT(pattern && pattern_matches(pattern, input));
    else if (pattern)
        pattern_matches(pattern, BYTES("orders.1"));
    pattern_free(pattern);
}

void fuzz(struct bytes input)
{
    struct bytes copy = bytes_copy(input);
    const char *text = (const char *)copy.data;
    check_utf8(input);
    check_base64(input);
    check_authorization(input, text);
    check_integer(input, text);
    check_time(input);
    check_address(text);
    check_networks(text);
    check_uri(input, strlen(text) < input.size);
    check_url(text);
    check_query(text);
    check_continuation(text);
    check_set(text);
    check_pattern(input);
    EXPECT(!reply_address_is_well_formed(input) || bytes_start_with(input, BYTES(REPLY_QUEUE ".")));
    bytes_free(copy);
}
