/* The metrics of this server's shovels. */
#pragma once

#include <stdio.h>

#include "admin/http/call.h"

void expose_shovels(FILE *out, const struct call *call, bool is_per_object);
