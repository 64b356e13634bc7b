#include "base/buffer.h"
#include "client/uri.h"
#include "test.h"

static struct uri parsed(const char *text)
{
    struct uri uri;
    struct problem problem = {""};
    uri_parse(&uri, bytes_of_text(text), &problem);
    EXPECT_TEXT(problem.text, "");
    return uri;
}

static void expect_shown(const char *text, const char *bare, const char *masked)
{
    char *shown[] = {uri_without_credentials(bytes_of_text(text)),
                     uri_with_passwords_masked(bytes_of_text(text), "***")};
    EXPECT_TEXT(shown[0], bare);
    EXPECT_TEXT(shown[1], masked);
    free(shown[0]);
    free(shown[1]);
}

TEST(each_part_of_a_uri_is_decoded)
{
    struct uri uri = parsed("AMQPS://a%40b:p%2F:w@[::1]:1/%2fv?heartbeat=5&connection_timeout=70&"
                            "cacertfile=/a%20b&certfile=/c@d&keyfile=/k&verify=verify_none&other=1&"
                            "server_name_indication=disable&auth_mechanism=external");
    EXPECT_TEXT(uri.user, "a@b");
    EXPECT_TEXT(uri.password, "p/:w");
    EXPECT_TEXT(uri.host, "::1");
    EXPECT_TEXT(uri.vhost, "/v");
    EXPECT_TEXT(uri.cacertfile, "/a b");
    EXPECT_TEXT(uri.certfile, "/c@d");
    EXPECT_TEXT(uri.server_name_indication, "disable");
    EXPECT(uri.is_secure && uri.skips_verification && uri.mechanisms == URI_EXTERNAL);
    EXPECT(uri.port == 1 && uri.heartbeat == 5 && uri.connection_timeout == 70);
    uri_free(&uri);
}

TEST(absent_parts_of_a_uri_are_told_from_empty_ones)
{
    struct uri uris[] = {parsed("amqp://"), parsed("amqp://bob@/shop"), parsed("amqps://h/")};
    EXPECT(uri_is_local(&uris[0]) && !uris[0].vhost && !uris[0].user);
    EXPECT(uri_is_local(&uris[1]) && !uris[1].password);
    EXPECT_TEXT(uris[1].vhost, "shop");
    EXPECT_TEXT(uris[2].vhost, "");
    EXPECT(uris[2].port == 5671 && uris[2].heartbeat == URI_UNSET && !uris[2].skips_verification);
    for (size_t i = 0; i < COUNT_OF(uris); i++)
        uri_free(&uris[i]);
}

TEST(a_wrong_uri_is_refused)
{
    const char *const texts[] = {"",
                                 "h",
                                 "http://h",
                                 "amqp:/h",
                                 "amqp://:1",
                                 "amqp://h:0",
                                 "amqp://h:65536",
                                 "amqp://h:x",
                                 "amqp://[::1",
                                 "amqp://h/a/b",
                                 "amqp://h/%2",
                                 "amqp://h/%00",
                                 "amqp://u:1/x@h",
                                 "amqp://h?heartbeat=-1",
                                 "amqp://h?auth_mechanism=other",
                                 "amqps://h?verify=maybe"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct uri uri;
        struct problem problem;
        EXPECT_TEXT(uri_parse(&uri, bytes_of_text(texts[i]), &problem) ? texts[i] : "no", "no");
        uri_free(&uri);
    }
}

TEST(a_uri_is_shown_without_its_passwords)
{
    expect_shown("amqps://u:p@h:1/%2f?password=k&depth=2", "amqps://h:1/%2f",
                 "amqps://u:***@h:1/%2f?password=***&depth=2");
    expect_shown("amqp://u:p?@x@h", "amqp://h", "amqp://u:***@h");
    expect_shown("amqp://u@/v", "amqp:///v", "amqp://u@/v");
    expect_shown("amqp://u:p/q@h", "amqp://", "amqp://***");
    expect_shown("u:p@h", "", "***");
}

TEST(no_password_shows_whatever_surrounds_it)
{
    const char *const pieces[] = {"",    "",  "/", "?", "@", ":", "%",
                                  "%2f", "#", "&", "=", "[", "1", "a"};
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        const char *p[5];
        for (size_t i = 0; i < COUNT_OF(p); i++)
            p[i] = pieces[draw(&seed, COUNT_OF(pieces))];
        char *text = format_text("amqp://u:%s%s%sSECRET%s%s@h/v", p[0], p[1], p[2], p[3], p[4]);
        struct uri uri;
        struct problem problem = {""};
        uri_parse(&uri, bytes_of_text(text), &problem);
        char *bare = uri_without_credentials(bytes_of_text(text));
        char *masked = uri_with_passwords_masked(bytes_of_text(text), "");
        char *all =
            format_text("%s %s %s %s", problem.text, bare, masked, uri.host ? uri.host : "");
        bool is_hidden = EXPECT_TEXT(strstr(all, "SECRET") ? text : "", "");
        uri_free(&uri);
        free(text);
        free(bare);
        free(masked);
        free(all);
        if (!is_hidden)
            break;
    }
}
