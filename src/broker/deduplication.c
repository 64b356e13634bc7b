#include "broker/deduplication.h"

#include <openssl/evp.h>

#include "base/timer.h"
#include "codec/table.h"

#define KEY_HEADER "x-deduplication-header"
#define LONGEST_TTL INT64_C(315360000000)

enum { DEFAULT_COUNT = 128 };

/* The plugin takes digits in a string too. */
static bool find_number(struct bytes table, const char *name, int64_t *value)
{
    struct field field;
    return table_find(table, name, &field) && field_to_integer_or_digits(field, value) &&
           *value >= 0;
}

/* As in the plugin, the policy beats the argument. */
static bool find_setting(struct bytes arguments, struct bytes policy, const char *name,
                         int64_t *value)
{
    return find_number(policy, name, value) || find_number(arguments, name, value);
}

struct deduplication deduplication_by_header(struct bytes arguments, struct bytes policy,
                                             bool sees_settling)
{
    struct bytes header = table_string(arguments, KEY_HEADER);
    if (!header.size)
        header = table_string(policy, KEY_HEADER);
    int64_t ttl;
    int64_t count;
    bool has_ttl = find_setting(arguments, policy, "x-cache-ttl", &ttl);
    bool has_count = find_setting(arguments, policy, "x-cache-size", &count);
    return (struct deduplication){.header = header.size ? header : BYTES(KEY_HEADER),
                                  .header_ttl = has_ttl ? lesser(ttl, LONGEST_TTL) : LONGEST_TTL,
                                  .header_count = has_count                  ? count + !count
                                                  : has_ttl || sees_settling ? 0
                                                                             : DEFAULT_COUNT,
                                  .ends_when_settled = sees_settling && !has_ttl && !has_count};
}

/* OpenSSL takes longer to look the algorithm up than to hash a key, so the context is kept. */
static void set_digest(struct message_key *key, uint8_t tag, struct bytes value)
{
    static EVP_MD_CTX *context;
    const EVP_MD *algorithm = context ? NULL : EVP_sha256();
    if (!context)
        context = EVP_MD_CTX_new();
    uint8_t digest[EVP_MAX_MD_SIZE];
    if (!context || !EVP_DigestInit_ex(context, algorithm, NULL) ||
        !EVP_DigestUpdate(context, &tag, 1) || !EVP_DigestUpdate(context, value.data, value.size) ||
        !EVP_DigestFinal_ex(context, digest, NULL))
        abort();
    memcpy(key->digest, digest, KEY_SIZE);
}

/* Clients differ in the widths that they give a number. */
static void set_digest_of_field(struct message_key *key, struct field field)
{
    int64_t number;
    uint8_t wide[sizeof number];
    if (field_to_integer(field, &number)) {
        write_u64(wide, (uint64_t)number);
        set_digest(key, 'l', bytes_at(wide, sizeof wide));
    } else {
        set_digest(key, field.tag == 'x' ? 'S' : (uint8_t)field.tag, field.value);
    }
}

bool message_key_find(const struct deduplication *settings, const struct properties *properties,
                      struct message_key *key)
{
    struct bytes headers = properties_get(properties, PROPERTY_HEADERS);
    struct bytes id = properties_get(properties, PROPERTY_MESSAGE_ID);
    struct field field;
    if (table_find(headers, "x-death", &field)) /* it comes round again on purpose */
        return false;
    if (settings->window && id.size) {
        *key = (struct message_key){.ttl = settings->window, .is_message_id = true};
        set_digest(key, 'M', id);
        return true;
    }
    if (!settings->header.size || !table_find_bytes(headers, settings->header, &field) ||
        field.tag == 'V')
        return false;
    int64_t ttl;
    *key = (struct message_key){.ttl = find_number(headers, "x-cache-ttl", &ttl)
                                           ? lesser(ttl, LONGEST_TTL)
                                           : settings->header_ttl,
                                .kept = settings->header_count};
    set_digest_of_field(key, field);
    return true;
}

bool message_key_of(const struct deduplication *settings, const struct message *message,
                    struct message_key *key)
{
    struct properties properties;
    properties_parse(message_properties(message), &properties);
    return message_key_find(settings, &properties, key);
}
