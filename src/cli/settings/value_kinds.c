#include "cli/settings/value_kinds.h"

#include <ctype.h>
#include <libpq-fe.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "amqp/mechanism.h"
#include "base/address.h"
#include "base/bytes.h"
#include "base/memory.h"
#include "base/networks.h"
#include "store/postgres_store.h"

#define MEBIBYTE ((size_t)1 << 20)

/* Checked here because libpq's own message about a malformed string quotes it, password and all. */
static bool parse_conninfo(const char *text, void *field)
{
    *(const char **)field = text;
    PQconninfoOption *parsed = PQconninfoParse(text, NULL);
    bool valid = parsed != NULL;
    PQconninfoFree(parsed);
    return valid;
}

static bool parse_text(const char *text, void *field)
{
    *(const char **)field = text;
    return *text != '\0';
}

static bool parse_short_text(const char *text, void *field)
{
    return strlen(text) <= UCHAR_MAX && parse_text(text, field);
}

static bool parse_name(const char *text, void *field)
{
    return bytes_are_utf8(bytes_of_text(text)) && parse_short_text(text, field);
}

static bool parse_networks_or_off(const char *text, void *field)
{
    ((struct networks *)field)->count = 0;
    return strcasecmp(text, "off") == 0 || networks_parse(text, field);
}

/* "off" is kept as port 0, which no address has. */
static bool parse_address_or_off(const char *text, void *field)
{
    *(struct address *)field = (struct address){0};
    return strcasecmp(text, "off") == 0 || address_parse(text, field);
}

/* The power of two that a unit such as M, MB or MiB stands for, or -1. */
static int unit_shift(const char *unit)
{
    static const char prefixes[] = "KMG";
    if (!*unit || strcasecmp(unit, "B") == 0)
        return 0;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*unit));
    const char *rest = unit + 1;
    if (!prefix || (*rest && strcasecmp(rest, "B") != 0 && strcasecmp(rest, "iB") != 0))
        return -1;
    return 10 * (int)(prefix - prefixes + 1);
}

static bool parse_size(const char *text, size_t minimum, size_t maximum, size_t *size)
{
    if (!isdigit((unsigned char)*text))
        return false;
    char *unit = NULL;
    unsigned long long number = strtoull(text, &unit, 10);
    int shift = unit_shift(unit);
    if (shift < 0 || number > maximum >> shift)
        return false;
    *size = (size_t)number << shift;
    return *size >= minimum;
}

static bool parse_memory_size(const char *text, void *field)
{
    return parse_size(text, MEBIBYTE, SSIZE_MAX, field);
}

/* The upper bound is RabbitMQ's, and in base64 still fits PostgreSQL's 1 GB for a value. */
static bool parse_message_size(const char *text, void *field)
{
    return parse_size(text, 1, 512 * MEBIBYTE, field);
}

static bool parse_login_size(const char *text, void *field)
{
    return parse_size(text, 1024, MEBIBYTE, field);
}

static bool parse_any_size(const char *text, void *field)
{
    return parse_size(text, 1, SSIZE_MAX, field);
}

static bool parse_number(const char *text, size_t maximum, size_t *number)
{
    return !text[strspn(text, "0123456789")] && parse_size(text, 1, maximum, number);
}

static bool parse_count(const char *text, void *field)
{
    return parse_number(text, INT32_MAX, field);
}

static bool parse_channels(const char *text, void *field)
{
    return parse_number(text, UINT16_MAX, field);
}

static bool parse_lanes(const char *text, void *field)
{
    return parse_number(text, MOST_PUBLISH_LANES, field);
}

/* The bound keeps the decoders' recursion far within the stack. */
static bool parse_depth(const char *text, void *field)
{
    return parse_number(text, 500, field) && *(size_t *)field >= 2;
}

static bool parse_duration(const char *text, void *field)
{
    static const struct {
        const char *name;
        int64_t milliseconds;
    } units[] = {{"ms", 1}, {"s", 1000}, {"", 1000}, {"m", 60000}, {"h", 3600000}};
    char *unit = NULL;
    unsigned long long number = strtoull(text, &unit, 10);
    if (!isdigit((unsigned char)*text) || number == 0 || number > INT32_MAX)
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcasecmp(unit, units[i].name) == 0) {
            *(int64_t *)field = (int64_t)number * units[i].milliseconds;
            return true;
        }
    }
    return false;
}

static bool parse_duration_or_off(const char *text, void *field)
{
    *(int64_t *)field = 0;
    return strcasecmp(text, "off") == 0 || parse_duration(text, field);
}

static bool parse_choice(const char *text, const char *no, const char *yes, bool *choice)
{
    *choice = strcasecmp(text, yes) == 0;
    return *choice || strcasecmp(text, no) == 0;
}

static bool parse_requirement(const char *text, void *field)
{
    return parse_choice(text, "optional", "required", field);
}

static bool parse_name_source(const char *text, void *field)
{
    return parse_choice(text, "distinguished-name", "common-name", field);
}

static bool parse_mechanisms(const char *text, void *field)
{
    return mechanisms_parse(text, field);
}

static bool parse_log_format(const char *text, void *field)
{
    return parse_choice(text, "text", "json", field);
}

static bool parse_log_level(const char *text, void *field)
{
    for (enum log_level level = LOG_LEVEL_DEBUG; level <= LOG_LEVEL_ERROR; level++) {
        if (strcasecmp(text, log_level_name(level)) == 0) {
            *(enum log_level *)field = level;
            return true;
        }
    }
    return false;
}

const struct value_kind conninfo_kind = {
    "CONNINFO", "libpq's \"host=HOST dbname=NAME\" or postgresql://HOST/NAME", parse_conninfo};
const struct value_kind directory_kind = {"DIR", "the path of a directory", parse_text};
const struct value_kind text_kind = {"TEXT", "1 to 255 bytes of text", parse_short_text};
const struct value_kind address_or_off_kind = {
    "HOST:PORT|off", "HOST:PORT or [IPV6]:PORT, with a port from 1 to 65535, or off",
    parse_address_or_off};
const struct value_kind memory_size_kind = {"SIZE", "a whole number with K, M or G, at least 1M",
                                            parse_memory_size};
const struct value_kind message_size_kind = {
    "SIZE", "a whole number of bytes, or of K or M, from 1 to 512M", parse_message_size};
const struct value_kind login_size_kind = {
    "SIZE", "a whole number of bytes, or of K, from 1K to 1M", parse_login_size};
const struct value_kind size_kind = {"SIZE", "a whole number of bytes, or of K, M or G",
                                     parse_any_size};
const struct value_kind count_kind = {"N", "a whole number from 1 to 2147483647", parse_count};
const struct value_kind channels_kind = {"N", "a whole number from 1 to 65535", parse_channels};
const struct value_kind lanes_kind = {"N", "a whole number from 1 to 16", parse_lanes};
const struct value_kind depth_kind = {"N", "a whole number from 2 to 500", parse_depth};
const struct value_kind duration_kind = {"TIME", "a whole number above 0 with ms, s, m or h",
                                         parse_duration};
const struct value_kind duration_or_off_kind = {
    "TIME|off", "a whole number above 0 with ms, s, m or h, or off", parse_duration_or_off};
const struct value_kind file_kind = {"FILE", "the path of a file", parse_text};
const struct value_kind value_file_kind = {"FILE", "the path of a file", parse_text};
const struct value_kind path_kind = {"PATH", "the path of a file or a directory", parse_text};
const struct value_kind name_kind = {"NAME", "1 to 255 bytes of UTF-8", parse_name};
const struct value_kind password_kind = {"PASSWORD", "a password that is not empty", parse_text};
const struct value_kind networks_kind = {
    "LIST|off", "up to 64 IP addresses or networks such as 10.0.0.0/8, between commas, or off",
    parse_networks_or_off};
const struct value_kind requirement_kind = {"optional|required", "optional or required",
                                            parse_requirement};
const struct value_kind name_source_kind = {"distinguished-name|common-name",
                                            "distinguished-name or common-name", parse_name_source};
const struct value_kind mechanisms_kind = {
    "LIST", "one or more of PLAIN, AMQPLAIN, EXTERNAL and ANONYMOUS, each once, between commas",
    parse_mechanisms};
const struct value_kind log_level_kind = {"LEVEL", "debug, info, warning or error",
                                          parse_log_level};
const struct value_kind log_format_kind = {"text|json", "text or json", parse_log_format};
