/* The name and password in a client's answer to connection.start. */
#pragma once

#include "base/bytes.h"

struct credentials {
    struct bytes name;
    struct bytes password;
    char digits[2][24];
};

/* Each borrows from `response`, and returns false if it is malformed. */
bool credentials_from_plain(struct bytes response, struct credentials *credentials);
bool credentials_from_amqplain(struct bytes response, struct credentials *credentials);
