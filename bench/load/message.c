#include "message.h"

#include "base.h"
#include "options.h"

#include <stdlib.h>
#include <string.h>

void number_write(uint8_t *letters, uint64_t number)
{
    for (int i = 0; i < NUMBER_SIZE; i++)
        letters[i] = 'a' + (number >> 4 * i & 15);
}

uint64_t number_read(const uint8_t *letters)
{
    uint64_t number = 0;
    for (int i = 0; i < NUMBER_SIZE; i++)
        number |= (uint64_t)(letters[i] - 'a') << 4 * i;
    return number;
}

uint8_t *body_new(void)
{
    uint8_t *body = allocate(options.size, 1);
    unsigned seed = 1;
    for (long i = 0; i < options.size; i++)
        body[i] = options.binary ? rand_r(&seed) : 'a' + rand_r(&seed) % 26;
    return body;
}

void body_stamp(uint8_t *body, long id)
{
    number_write(body, id);
    number_write(body + NUMBER_SIZE, now_ns());
}

struct stamp body_check(const uint8_t *body, const uint8_t *model)
{
    struct stamp stamp = {number_read(body), number_read(body + NUMBER_SIZE)};
    if (stamp.id < 0 || stamp.id >= options.publishers * options.messages)
        die("a message arrived that was not sent");
    if (memcmp(body + STAMP_SIZE, model + STAMP_SIZE, options.size - STAMP_SIZE) != 0)
        die("the body of message %ld changed", stamp.id);
    return stamp;
}
