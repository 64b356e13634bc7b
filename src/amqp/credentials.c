#include "amqp/credentials.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "codec/table.h"

static bool split_at(char separator, struct bytes both, struct credentials *credentials)
{
    const uint8_t *found = memchr(both.data, separator, both.size);
    if (!found)
        return false;
    credentials->name = (struct bytes){both.data, (size_t)(found - both.data)};
    credentials->password = bytes_after(both, credentials->name.size + 1);
    return true;
}

/* "\0name\0password". RabbitMQ refuses an authorization identity before the first NUL. */
bool credentials_from_plain(struct bytes response, struct credentials *credentials)
{
    return bytes_start_with(response, BYTES("\0")) &&
           split_at('\0', bytes_after(response, 1), credentials);
}

bool credentials_from_basic(const char *header, struct buffer *decoded,
                            struct credentials *credentials)
{
    return strncasecmp(header, "Basic ", strlen("Basic ")) == 0 &&
           buffer_add_from_base64(decoded, bytes_of_text(header + strlen("Basic "))) &&
           split_at(':', buffer_bytes(decoded), credentials);
}

/* Perl's Net::AMQP sends a string of digits as a 32-bit integer, which may have wrapped. */
static bool read_credential(struct bytes table, const char *name, char digits[24],
                            struct bytes *value)
{
    struct field field;
    int64_t number;
    if (!table_find(table, name, &field))
        return false;
    *value = field.value;
    if (!field_to_integer(field, &number))
        return field_is_string(field);
    snprintf(digits, 24, "%" PRId64, field.tag == 'I' ? (int64_t)(uint32_t)number : number);
    *value = bytes_of_text(digits);
    return true;
}

bool credentials_from_amqplain(struct bytes response, struct credentials *credentials)
{
    return table_check(response, 1) == TABLE_VALID &&
           read_credential(response, "LOGIN", credentials->digits[0], &credentials->name) &&
           read_credential(response, "PASSWORD", credentials->digits[1], &credentials->password);
}
