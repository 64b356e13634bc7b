/* The metrics of this server's shovels. */
#pragma once

#include "admin/http/call.h"

void expose_shovels(struct buffer *out, const struct call *call, bool is_per_object);
