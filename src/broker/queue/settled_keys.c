#include "broker/queue/settled_keys.h"

void settled_keys_add(struct queue *queue, const struct message *message)
{
    struct message_key key;
    if (message &&
        (!message_key_of(&queue->settings.deduplication, message, &key) || key.is_message_id))
        return;
    if (queue->is_stored) {
        if (message)
            *RING_PUSH(&queue->keys.settled, struct message_key) = key;
        queue->keys.are_all_settled |= !message;
        queue_schedule(queue);
    } else if (message) {
        key_cache_remove(queue->broker, &queue->keys.cache, &key);
    } else {
        key_cache_clear_headers(queue->broker, &queue->keys.cache);
    }
}
