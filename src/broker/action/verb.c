#include "broker/action/verb.h"

const char *const action_names[ACTION_VERB_COUNT] = {"remove", "move", "return", "replay"};
