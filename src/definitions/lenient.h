/* RabbitMQ's import checks less than its declarations do, so files that it accepts hold values that
 * no client could give. These bring such an item into a form that the broker's checks take, and
 * note what is lost. Anything else that is wrong stays, for those checks to find. */
#pragma once

#include "definitions/finding.h"

void lenient_read(enum kind kind, struct finding *finding);
