#include "cli/settings/config_file.h"

#include <errno.h>
#include <stdio.h>

#include "base/bytes.h"
#include "base/memory.h"

#define BLANKS " \t"
#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

enum { MOST_FILE_BYTES = 1 << 20 };

static bool read_text(const char *path, const char *shown, const char *setting, char *room,
                      struct bytes *text, struct problem *problem)
{
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(room, 1, MOST_FILE_BYTES + 1, file) : 0;
    int error = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    *text = bytes_at(room, size);
    if (error)
        return problem_set(problem, "cannot read %s: %s; check the path given as %s", shown,
                           strerror(error), setting);
    if (size > MOST_FILE_BYTES)
        return problem_set(problem, "%s is larger than 1 MiB; check the path given as %s", shown,
                           setting);
    return !memchr(room, '\0', size) ||
           problem_set(problem, "%s has NUL bytes, as UTF-16 does; save it as UTF-8", shown);
}

static char *read_file(const char *path, const char *shown, const char *setting,
                       struct problem *problem)
{
    char *room = allocate(MOST_FILE_BYTES + 1);
    struct bytes text;
    char *copy = NULL;
    if (read_text(path, shown, setting, room, &text, problem))
        copy = (char *)bytes_copy(bytes_without_order_mark(text)).data;
    free(room);
    return copy;
}

char *config_file_read(const char *path, struct problem *problem)
{
    return read_file(path, path, "--config", problem);
}

char *value_file_read(const char *path, const char *setting, struct problem *problem)
{
    char *shown = format_text("the file of %s", setting);
    char *text = read_file(path, shown, setting, problem);
    size_t length = text ? strlen(text) : 0;
    while (length && strchr("\r\n", text[length - 1]))
        text[--length] = '\0';
    if (text && !length) {
        problem_set(problem, "%s is empty; write the value into it", shown);
        free(text);
        text = NULL;
    }
    free(shown);
    return text;
}

static char *skip_blanks(char *text)
{
    return text + strspn(text, BLANKS);
}

static bool is_comment_or_blank(char *text)
{
    text = skip_blanks(text);
    return *text == '\0' || *text == '#';
}

/* A `#` inside a word, such as a password, is a part of it. */
static void cut_bare_value(char *value)
{
    char *end = value;
    while (!is_comment_or_blank(end)) {
        end = skip_blanks(end);
        end += strcspn(end, BLANKS);
    }
    *end = '\0';
}

static const char *parse_setting(char *text, struct config_line *line)
{
    char *key = skip_blanks(text);
    char *key_end = key + strspn(key, KEY_CHARACTERS);
    char *equals = skip_blanks(key_end);
    if ((unsigned char)*equals >= 0x80)
        return "the key has a character outside ASCII, such as a no-break space; type it again";
    if (key == key_end || *equals != '=')
        return "this is not a setting; write key = value, or begin a comment with #";
    *key_end = '\0';
    char *value = skip_blanks(equals + 1);
    if (*value == '"' || *value == '\'') {
        char *closing = strchr(value + 1, *value);
        if (!closing || !is_comment_or_blank(closing + 1))
            return "the quotes do not enclose the value; put one pair around all of it";
        *closing = '\0';
        value++;
    } else {
        cut_bare_value(value);
        if (strstr(value, "\u00A0"))
            return "the value has a no-break space; type it again, or put quotes around it";
    }
    if (!bytes_are_utf8(bytes_of_text(value)))
        return "the value is not UTF-8; save the file as UTF-8";
    line->key = key;
    line->value = value;
    return NULL;
}

bool config_file_next(char **text, struct config_line *line)
{
    char *start = *text;
    if (!*start)
        return false;
    char *end = start + strcspn(start, "\r\n");
    *text = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
    *end = '\0';
    *line = (struct config_line){.number = line->number + 1};
    if (!is_comment_or_blank(start))
        line->mistake = parse_setting(start, line);
    return true;
}
