/* Downloads of bodies that are only in PostgreSQL, such as a dead letter's. */
#pragma once

#include "admin/http/call.h"

/* Answers with a body, or 404. It asks `question`, a constant, with `arguments`, which it borrows,
 * and an "offset". The answer is null, or has the size in "bytes" and a "piece" in base64. Its
 * other members are passed to the next question. */
void reply_with_stored_body(struct call *call, const char *question, const json_t *arguments);
