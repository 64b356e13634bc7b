/* The management API of a lone server, on the fixture's broker. `guest` is an administrator. The
 * exchange `e` routes to the queues `memory`, `stored` and `stream`, which have messages. The store
 * answers no question, and no password is hashed. */
#pragma once

#include "admin/http/api.h"
#include "requests.h"

/* `call` starts what is to be tried. `is_answered` tells when that has ended, which it must. */
void api_fixture_run(void (*call)(struct api *api), bool (*is_answered)(void));
