/* Bodies. All are the same random text or bytes, after a stamp with an id and a time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NUMBER_SIZE 16
#define STAMP_SIZE 32

struct stamp {
    long id;
    int64_t sent_ns;
};

/* A new body, which the caller frees. */
uint8_t *body_new(void);
void body_stamp(uint8_t *body, long id);

/* The stamp of a body that arrived. Dies unless the rest equals that of `model`. */
struct stamp body_check(const uint8_t *body, const uint8_t *model);

/* A number as NUMBER_SIZE letters, so that text stays text. */
void number_write(uint8_t *letters, uint64_t number);
uint64_t number_read(const uint8_t *letters);
