/* Counts recent failed logins by user name and by address, in a table of fixed size. It knows
 * nothing of users, so a name that exists is treated like any other. Names or addresses that share
 * a slot share a count, which only makes their refusals slower. */
#pragma once

#include "base/networks.h"
#include "broker/broker.h"

/* Counts one, and returns for how many milliseconds its refusal is to be held back. */
int64_t failed_logins_add(struct broker *broker, struct bytes name, struct ip ip);

bool failed_logins_include(struct broker *broker, struct ip ip);
