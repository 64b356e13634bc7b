#include "amqp/frame.h"
#include "requests.h"

#define SCRIPT_REPLIES                                                                             \
    "connection.start, connection.tune, connection.open-ok, channel.open-ok, ready 0, got one, "   \
    "returned two, queue.delete-ok"

/* Returns the bytes of a conversation that leaves the broker as it found it. */
static struct bytes record_script(struct test_client *client)
{
    ask_for_queue(client, "jobs", false, "x-max-length=5");
    PUBLISH(client, .key = "jobs", .body = "one", .headers = "kind=pdf");
    send_bytes(client, BYTES("\x08\0\0\0\0\0\0\xCE"));
    get(client, "jobs");
    PUBLISH(client, .key = "nowhere", .body = "two", .mandatory = true);
    SEND(client, QUEUE_DELETE, queue_delete, .queue = amqp_cstring_bytes("jobs"));
    HEARS(client, "ready 0, got one, returned two, queue.delete-ok");
    return buffer_bytes(&client->sent);
}

static bool replays(struct bytes script, size_t first_size, size_t later_size)
{
    struct test_client *client = connect_silently();
    struct bytes chunk;
    for (size_t size = first_size; script.size; size = later_size) {
        take_bytes(&script, size < script.size ? size : script.size, &chunk);
        send_bytes(client, chunk);
    }
    bool same = HEARS(client, SCRIPT_REPLIES);
    disconnect(client);
    return same;
}

CONVERSATION(input_means_the_same_in_chunks_of_any_size_and_cut_anywhere)
{
    struct bytes script = record_script(client);
    for (size_t size = 1; size <= script.size; size++)
        if (!replays(script, size, size) || !replays(script, size, SIZE_MAX))
            return;
}

CONVERSATION(connection_lost_at_any_byte_delivers_no_part_of_a_message)
{
    struct test_client *model = connect_client();
    publish_each(model, "jobs", "whole");
    declare_queue(client, "jobs", false, "");
    for (size_t size = 1; size <= model->sent.size; size++) {
        struct test_client *cut = connect_silently();
        send_bytes(cut, bytes_at(model->sent.data, size));
        disconnect(cut);
        if (!HOLDS(client, "jobs", size == model->sent.size ? "whole" : ""))
            return;
    }
}

CONVERSATION(both_protocol_headers_are_accepted_and_others_are_told_ours)
{
    client = connect_silently();
    send_bytes(client, BYTES("AMQP\x01\x01\0\x09"));
    HEARS(client, "connection.start");
    client = connect_silently();
    send_bytes(client, BYTES("GET / HTTP/1.1\r\n"));
    HEARS(client, "AMQP 0-9-1");
    EXPECT(is_dropped(client));
}

CONVERSATION(wrong_password_is_refused)
{
    client = connect_silently();
    log_in(client, BYTES("\0guest\0guess"));
    HEARS(client, "connection closed 403 ACCESS_REFUSED - Login was refused using authentication "
                  "mechanism PLAIN. For details see the broker logfile.");
}

CONVERSATION(wrong_frame_end_closes_the_connection)
{
    send_bytes(client, BYTES("\x08\0\0\0\0\0\0\x07"));
    HEARS(client, "connection closed 501 FRAME_ERROR - type 8, all octets = <<0 bytes>>: "
                  "{invalid_frame_end_marker,7}");
}

CONVERSATION(oversized_frame_is_refused_from_its_prefix)
{
    send_bytes(client, BYTES("\x03\0\x01\xFF\xFF"));
    send_bytes(client, BYTES("\xFF\xFF"));
    HEARS(client, "connection closed 501 FRAME_ERROR - type 3, all octets = <<>>: "
                  "{frame_too_large,4294967295,4088}");
}

CONVERSATION(body_without_a_publish_closes_the_connection)
{
    send_frame(client, FRAME_BODY, BYTES("stray"));
    EXPECT(strstr(heard(client), "connection closed 505 UNEXPECTED_FRAME"));
}

CONVERSATION(oversized_message_closes_only_its_channel)
{
    declare_queue(client, "jobs", false, "");
    PUBLISH(client, .key = "jobs", .body = "largest", .size = FIXTURE_MESSAGE_SIZE);
    PUBLISH(client, .key = "jobs", .body = "larger", .size = FIXTURE_MESSAGE_SIZE + 1);
    EXPECT(strstr(heard(client), "channel closed 406 PRECONDITION_FAILED - message size"));
    open_channel(client, 2);
    HOLDS(client, "jobs", "largest");
}

CONVERSATION(unfinished_handshake_times_out)
{
    struct test_client *silent = connect_silently();
    pass_time(9999);
    EXPECT(!is_dropped(silent));
    pass_time(1);
    EXPECT(is_dropped(silent));
    EXPECT(!is_dropped(client));
}

CONVERSATION(heartbeats_are_sent_and_silence_ends_the_connection)
{
    client = connect_with_heartbeat(10);
    pass_time(10000);
    HEARS(client, "heartbeat");
    send_bytes(client, BYTES("\x08\0\0\0\0\0\0\xCE"));
    pass_time(20000);
    EXPECT(!is_dropped(client));
    pass_time(5000);
    EXPECT(is_dropped(client));
    EXPECT(strstr(heard(client), "heartbeat, heartbeat"));
}
