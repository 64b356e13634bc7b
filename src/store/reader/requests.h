/* Finds the actions that SQL has asked for, and has the broker begin them. */
#pragma once

#include "store/pgque/stored_queue.h"

/* For a row of the statement `load_requests`, from its second column on. */
void request_start(const struct store_context *context, struct row *row);

/* Looks for the open requests of this server's vhosts. */
void requests_fetch(struct store_context *context, struct pg_connection *connection);
