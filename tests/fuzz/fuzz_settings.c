/* The settings of `serve`. Every input is read as the configuration file, as a command line with a
 * word on each line, and as a value of each kind. */
#include <stdio.h>

#include "cli/console/arguments.h"
#include "cli/settings/option_sources.h"
#include "cli/settings/serve_flags.h"
#include "target.h"

enum { MOST_WORDS = 32 };

static const struct bytes *every_file;

/* The linker puts this in the place of fopen, so that an input that names a file opens none. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
FILE *__real_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode);

FILE *__wrap_fopen(const char *path, const char *mode)
{
    return every_file ? fmemopen((void *)every_file->data, every_file->size, "r")
                      : __real_fopen(path, mode);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void check_options(int count, char *const *words)
{
    struct options options;
    struct problem problem = {""};
    const struct server_settings *server = &options.server;
    if (options_read(&options, count, words, &problem)) {
        EXPECT(!server->database != !server->data_dir);
        EXPECT(server->listen.port || server->tls_listen.port);
        EXPECT(server->limits.transaction_size <= server->limits.memory / 2);
        EXPECT(server->limits.message_size > 0 && server->amqp.mechanisms.count > 0);
    } else {
        EXPECT(*problem.text && !strchr(problem.text, '\n'));
    }
    options_free(&options);
}

static void check_arguments(int count, char *const *words)
{
    static const struct command_flag with_value = {"--vhost", "NAME", ""};
    static const struct command_flag without_value = {"--json", NULL, ""};
    static const struct command_flag *const flags[] = {&with_value, &without_value, NULL};
    struct arguments arguments;
    struct problem problem = {""};
    if (arguments_parse(&arguments, flags, count, words, &problem))
        EXPECT(arguments.operand_count + arguments.given_count <= (size_t)count &&
               !*arguments_value(&arguments, &without_value, ""));
    else
        EXPECT(*problem.text);
    arguments_free(&arguments);
}

static void check_numbers(const char *text)
{
    static const struct {
        const struct value_kind *kind;
        uint64_t least, most;
    } kinds[] = {{&size_kind, 1, INT64_MAX},
                 {&memory_size_kind, 1 << 20, INT64_MAX},
                 {&message_size_kind, 1, 512 << 20},
                 {&login_size_kind, 1 << 10, 1 << 20},
                 {&count_kind, 1, INT32_MAX},
                 {&channels_kind, 1, UINT16_MAX},
                 {&depth_kind, 2, 500},
                 {&duration_kind, 1, INT32_MAX * UINT64_C(3600000)}};
    uint64_t digits = strtoull(text, NULL, 10);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        uint64_t value = 0;
        if (kinds[i].kind->parse(text, &value))
            EXPECT(value >= kinds[i].least && value <= kinds[i].most && digits &&
                   value % digits == 0);
    }
}

static void read_as_each_value(const char *text)
{
    struct options options;
    for (const struct flag *flag = serve_flags; flag < serve_flags + serve_flag_count; flag++)
        flag->kind->parse(text, (char *)&options + flag->field);
}

void fuzz(struct bytes input)
{
    char *text = (char *)bytes_copy(input).data;
    check_numbers(text);
    read_as_each_value(text);

    char *words[MOST_WORDS];
    int count = 0;
    for (char *rest = text; rest && count < MOST_WORDS;)
        words[count++] = strsep(&rest, "\n");
    every_file = &input;
    check_options(1, (char *[]){"--config=file"});
    check_options(count, words);
    every_file = NULL;
    check_arguments(count, words);
    free(text);
}
