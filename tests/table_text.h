/* Field tables from the short notation that requests.h describes. */
#pragma once

#include "base/buffer.h"

void table_add_text(struct buffer *table, const char *text);

/* Moves what precedes the next `separator` to `part`. False when `rest` is empty. */
bool take_until(struct bytes *rest, char separator, struct bytes *part);
