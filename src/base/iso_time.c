#include "base/iso_time.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#define YEAR_1 INT64_C(-62135596800) /* PostgreSQL has no year 0 */

enum { MICROSECONDS = 1000000 };

static bool take_one_of(struct bytes *text, const char *marks)
{
    if (!text->size || !text->data[0] || !strchr(marks, text->data[0]))
        return false;
    *text = bytes_after(*text, 1);
    return true;
}

static bool take_number(struct bytes *text, size_t width, int most, int *number)
{
    struct bytes digits;
    int64_t value;
    if (!take_bytes(text, width, &digits) || !isdigit(digits.data[0]) ||
        !bytes_to_integer(digits, &value))
        return false;
    *number = (int)value;
    return value <= most;
}

static bool take_date(struct bytes *text, int64_t *seconds)
{
    int year, month, day;
    if (!take_number(text, 4, 9999, &year) || !take_one_of(text, "-") ||
        !take_number(text, 2, 12, &month) || !take_one_of(text, "-") ||
        !take_number(text, 2, 31, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *seconds = timegm(&date);
    return date.tm_mon == month - 1; /* timegm carries a day too many over */
}

static bool take_fraction(struct bytes *text, int *microseconds)
{
    size_t size = text->size;
    for (int unit = MICROSECONDS / 10; text->size && isdigit(text->data[0]); unit /= 10) {
        *microseconds += (text->data[0] - '0') * unit;
        *text = bytes_after(*text, 1);
    }
    return text->size < size;
}

static bool take_time(struct bytes *text, int64_t *seconds, int *fraction)
{
    int hour, minute, second = 0;
    if (!take_one_of(text, "Tt ") || !take_number(text, 2, 23, &hour) || !take_one_of(text, ":") ||
        !take_number(text, 2, 59, &minute))
        return false;
    if (take_one_of(text, ":") && (!take_number(text, 2, 60, &second) ||
                                   (take_one_of(text, ".,") && !take_fraction(text, fraction))))
        return false;
    *seconds += hour * 3600 + minute * 60 + second;
    return true;
}

static bool take_offset(struct bytes *text, int64_t *seconds)
{
    if (!text->size || take_one_of(text, "Zz"))
        return true;
    int sign = text->data[0] == '-' ? -1 : 1;
    int hours, minutes = 0;
    if (!take_one_of(text, "+- ") || !take_number(text, 2, 23, &hours))
        return false;
    if ((take_one_of(text, ":") || text->size) && !take_number(text, 2, 59, &minutes))
        return false;
    *seconds -= (int64_t)sign * (hours * 3600 + minutes * 60);
    return true;
}

bool iso_time_parse(struct bytes text, int64_t *microseconds)
{
    int64_t seconds;
    int fraction = 0;
    if (!take_date(&text, &seconds) || (text.size && !take_time(&text, &seconds, &fraction)) ||
        !take_offset(&text, &seconds) || text.size)
        return false;
    *microseconds = seconds * MICROSECONDS + fraction;
    return seconds >= YEAR_1;
}

const char *iso_time_format(int64_t microseconds, char out[ISO_TIME_SIZE])
{
    int64_t fraction = (microseconds % MICROSECONDS + MICROSECONDS) % MICROSECONDS;
    time_t seconds = (microseconds - fraction) / MICROSECONDS;
    struct tm parts;
    gmtime_r(&seconds, &parts);
    snprintf(out, ISO_TIME_SIZE, "%04d-%02d-%02dT%02d:%02d:%02d.%06d+00:00", parts.tm_year + 1900,
             parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec,
             (int)fraction);
    return out;
}
