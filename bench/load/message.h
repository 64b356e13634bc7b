/* Bodies. Each has a stamp with an id and a time. The rest is an order in JSON, or else the same
 * random letters or bytes in all. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NUMBER_SIZE 16
#define STAMP_SIZE 32

struct stamp {
    long id;
    int64_t sent_ns;
};

/* Makes what the bodies are copied from, before the clock starts. */
void bodies_open(void);

/* Room for a body, which the caller frees. */
uint8_t *body_new(void);

/* Makes `body`, from body_new, that of a message sent now. */
void body_write(uint8_t *body, long id);

/* The stamp of a body that arrived. Dies unless the rest is as it was sent. `model` is from
 * body_new, and is overwritten. */
struct stamp body_check(const uint8_t *body, uint8_t *model);

/* A number as NUMBER_SIZE letters, so that text stays text. */
void number_write(uint8_t *letters, uint64_t number);
uint64_t number_read(const uint8_t *letters);
