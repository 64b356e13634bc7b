#include "base/printable.h"

#include <stdio.h>

/* The length of the first character, or 0 if it is a C0 or C1 control or is malformed. */
static size_t printable_length(struct bytes text)
{
    uint8_t lead = text.data[0];
    if (lead < 0x80)
        return lead >= ' ' && lead != 0x7F;
    size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (length > text.size || !bytes_are_utf8(bytes_at(text.data, length)))
        return 0;
    return lead == 0xC2 && text.data[1] < 0xA0 ? 0 : length;
}

void printable_write(char *out, struct bytes text)
{
    while (text.size) {
        size_t length = printable_length(text);
        if (length)
            out = mempcpy(out, text.data, length);
        else
            out += sprintf(out, "\\x%02x", text.data[0]);
        text = bytes_after(text, length ? length : 1);
    }
    *out = '\0';
}
