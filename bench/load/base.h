/* The clock, memory and failure, for the benchmark's programs. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_SECOND 1000000000LL

int64_t now_ns(void);

/* The time until `deadline_ns`, or none if it has passed. */
struct timespec time_until(int64_t deadline_ns);

/* Prints the cause and ends the whole program with status 1, from any thread. */
_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed memory, or death. */
void *allocate(size_t count, size_t size);

/* The whole number in `text`, or death with a message that names `what`. */
long parse_number(const char *what, const char *text, long least, long most);
