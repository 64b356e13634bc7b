/* A client's next request, chosen by the input from a few names and arguments, so that most
 * requests make sense and meet each other. */
#pragma once

#include "fixture.h"

void make_move(struct test_client *client, struct bytes *input);
