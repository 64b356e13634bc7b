#include "message.h"

#include "base.h"
#include "options.h"
#include "orders.h"

#include <stdlib.h>
#include <string.h>

static uint8_t *random_body;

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

void bodies_open(void)
{
    random_body = allocate(options.size, 1);
    unsigned seed = 1;
    for (long i = 0; i < options.size; i++)
        random_body[i] = options.binary ? rand_r(&seed) : 'a' + rand_r(&seed) % 26;
    if (options.json)
        orders_open();
}

uint8_t *body_new(void)
{
    return memcpy(allocate(options.size, 1), random_body, options.size);
}

static size_t stamp_offset(void)
{
    return options.json ? sizeof ORDER_START - 1 : 0;
}

void body_write(uint8_t *body, long id)
{
    if (options.json)
        order_write(body, id);
    number_write(body + stamp_offset(), id);
    number_write(body + stamp_offset() + NUMBER_SIZE, now_ns());
}

struct stamp body_check(const uint8_t *body, uint8_t *model)
{
    const uint8_t *letters = body + stamp_offset();
    struct stamp stamp = {number_read(letters), number_read(letters + NUMBER_SIZE)};
    if (stamp.id < 0 || stamp.id >= options.publishers * options.messages)
        die("a message arrived that was not sent");
    if (options.json)
        order_write(model, stamp.id);
    memcpy(model + stamp_offset(), letters, STAMP_SIZE);
    if (memcmp(body, model, options.size) != 0)
        die("the body of message %ld changed", stamp.id);
    return stamp;
}
