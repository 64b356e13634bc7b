/* Finds out whether shovels and federation may dial from the PostgreSQL instance that has the main
 * database, or whether that has a physical copy. sql/functions/29_instance.sql gives the verdicts.
 */
#pragma once

#include "cluster/state.h"

struct instance_review;

struct instance_review *instance_review_create(struct cluster *cluster);

/* Call on each loop turn. Asks the database when that is due. */
void instance_review_advance(struct instance_review *review);

/* For a server that has lost its main database, and may find another in its place. */
void instance_review_start_over(struct instance_review *review);

/* False until there is a verdict. */
bool instance_is_real(const struct instance_review *review);

/* The store must be closed. */
void instance_review_destroy(struct instance_review *review);
