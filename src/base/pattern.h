/* Regular expressions, as RabbitMQ uses them for policies and permissions: PCRE on bytes, and not
 * anchored. */
#pragma once

#include "base/bytes.h"
#include "base/log.h"

struct pattern;

/* NULL if `text` is not a regular expression. */
struct pattern *pattern_compile(struct bytes text, struct problem *problem);

/* Whether it would compile. */
bool pattern_check(struct bytes text, struct problem *problem);

/* Accepts NULL. */
void pattern_free(struct pattern *pattern);

/* Takes bounded time: a match that needs too much backtracking counts as none. */
bool pattern_matches(const struct pattern *pattern, struct bytes subject);
