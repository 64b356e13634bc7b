#include "cli/commands/messages.h"

#include "cli/commands/message_actions.h"
#include "cli/commands/message_list.h"

const struct command message_commands[] = {
    {"messages list",
     "QUEUE",
     "list or search a queue's messages, in order of delivery",
     list_messages,
     {&vhost_flag, &delayed_exchange_flag, &message_count_flag, &message_after_flag, FILTER_FLAGS,
      &json_flag, API_FLAGS}},
    {"messages body",
     "QUEUE ID",
     "write a message's whole body",
     print_message_body,
     {&vhost_flag, &delayed_exchange_flag, API_FLAGS}},
    {"messages find",
     "",
     "search a vhost's queues by --message-id or --correlation-id",
     find_messages,
     {&vhost_flag, &message_count_flag, FILTER_FLAGS, &json_flag, API_FLAGS}},
    {"messages remove",
     "QUEUE [ID...]",
     "take messages out of a queue",
     remove_messages,
     {&vhost_flag, &all_messages_flag, FILTER_FLAGS, &json_flag, API_FLAGS}},
    {"messages move",
     "QUEUE [ID...]",
     "move messages to another queue, in one transaction",
     move_messages,
     {&vhost_flag, &to_queue_flag, &all_messages_flag, FILTER_FLAGS, &json_flag, API_FLAGS}},
    {"messages return",
     "QUEUE [ID...]",
     "send dead-lettered messages back to the queue that x-death names",
     return_messages,
     {&vhost_flag, &all_messages_flag, FILTER_FLAGS, &json_flag, API_FLAGS}},
    {0},
};
