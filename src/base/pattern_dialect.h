/* RabbitMQ's patterns are read by the PCRE 8 in Erlang, which PCRE2 follows in all but a few
 * things. */
#pragma once

#include "base/buffer.h"

/* Adds to `out` the pattern that means to PCRE2 what `text` means to Erlang. */
void pattern_translate(struct bytes text, struct buffer *out);

/* PCRE2's character tables for Latin-1, by which Erlang classes each byte. */
const uint8_t *pattern_tables(void);
