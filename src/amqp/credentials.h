/* The name and password in a client's answer to connection.start, or in an HTTP request. */
#pragma once

#include "base/buffer.h"

struct credentials {
    struct bytes name;
    struct bytes password;
    char digits[2][24];
};

/* Each borrows from `response`, and returns false if it is malformed. */
bool credentials_from_plain(struct bytes response, struct credentials *credentials);
bool credentials_from_amqplain(struct bytes response, struct credentials *credentials);

/* Reads the value of `Authorization`. It borrows from `decoded`, which starts empty. */
bool credentials_from_basic(const char *header, struct buffer *decoded,
                            struct credentials *credentials);
