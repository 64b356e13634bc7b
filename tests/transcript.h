/* What a client has heard, as phrases with commas between them:
 *
 *   ann gets one      basic.deliver of the body "one" to the consumer "ann"
 *   got one           basic.get-ok
 *   returned one      basic.return
 *   one*              a body with the redelivered flag
 *   ack 3             a confirm; also "ack up to 3" and "nack 3"
 *   ready 2           queue.declare-ok; also "purged 2"
 *   channel closed 404 NOT_FOUND - ...; also "connection closed ..."
 *   basic.qos-ok      any other method, by its name
 *
 * A body is shown up to its first NUL. */
#pragma once

#include "fixture.h"

#define HEARS(client, phrases) EXPECT_TEXT(heard(client), phrases)

/* The phrases since the last call. They last until the next. */
const char *heard(struct test_client *client);

/* `output` is whole frames, or a protocol header. */
void transcribe(struct test_client *client, struct bytes output);
