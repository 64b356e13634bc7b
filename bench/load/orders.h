/* Bodies of JSON: an order with a customer, an address and as many line items as fit. The head is
 * drawn for each message, and the items are a run from a list that is made once. */
#pragma once

#include <stdint.h>

/* An order starts with this, and then has room for the stamp. */
#define ORDER_START "{\"ref\":\""
#define ORDER_LEAST_SIZE 1024

void orders_open(void);

/* Writes all of the body but its stamp. The same id always gives the same order. */
void order_write(uint8_t *body, long id);
