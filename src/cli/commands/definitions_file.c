#include "cli/commands/definitions_file.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "cli/console/listing.h"
#include "definitions/parse.h"

enum { READ_SIZE = 64 << 10, MOST_MEBIBYTES = 256 };

static bool read_all(const char *path, struct buffer *text, struct problem *problem)
{
    const size_t most = (size_t)MOST_MEBIBYTES << 20;
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    while (file && !feof(file) && !ferror(file) && text->size <= most)
        text->size += fread(buffer_reserve(text, READ_SIZE), 1, READ_SIZE, file);
    bool is_read =
        (file && !ferror(file)) ||
        problem_set(problem, "cannot read %s: %s; check the path", path, strerror(errno));
    if (file && file != stdin)
        fclose(file);
    return is_read && (text->size <= most ||
                       problem_set(problem, "%s has more than %d MiB; export one vhost at a time",
                                   path, MOST_MEBIBYTES));
}

/* jansson's text ends with the input at the fault, which may be a password. */
static const char *cause_of(json_error_t *error)
{
    static const char *const quotations[] = {" near ", " 0x", " '\\"};
    if (json_error_code(error) == json_error_invalid_utf8)
        return "the text is not UTF-8";
    if (json_error_code(error) == json_error_null_character)
        return "a string holds a NUL character";
    for (size_t i = 0; i < COUNT_OF(quotations); i++) {
        char *quotation = strstr(error->text, quotations[i]);
        if (quotation)
            *quotation = '\0';
    }
    return error->text;
}

static json_t *parse(const char *path, struct bytes text, struct problem *problem)
{
    json_error_t error;
    json_t *document = definitions_parse(text, &error);
    if (json_is_object(document))
        return document;
    if (document)
        problem_set(problem, "%s holds a list, not an object; give a definitions export", path);
    else if (!text.size)
        problem_set(problem, "%s is empty; export the definitions again", path);
    else
        problem_set(problem, "%s, line %d, column %d: %s; the file must be JSON in UTF-8", path,
                    error.line, error.column, cause_of(&error));
    json_decref(document);
    return NULL;
}

json_t *definitions_read(const char *path, struct problem *problem)
{
    struct buffer text = {0};
    json_t *document = read_all(path, &text, problem)
                           ? parse(path, bytes_without_order_mark(buffer_bytes(&text)), problem)
                           : NULL;
    buffer_free(&text);
    return document;
}

bool definitions_write(const char *path, const json_t *document, struct problem *problem)
{
    umask(S_IRWXG | S_IRWXO);
    if (strcmp(path, "-") == 0)
        listing_print_json(document);
    else if (json_dump_file(document, path, JSON_INDENT(2)) != 0)
        return problem_set(problem, "cannot write %s: %s; choose another place", path,
                           strerror(errno));
    return true;
}
