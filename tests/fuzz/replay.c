/* Runs a target without libFuzzer, on files that have one input on each line, in base64. A line
 * that starts with # is a comment. */
#include <stdio.h>

#include "base/buffer.h"
#include "target.h"

static void replay_line(struct bytes line)
{
    struct buffer decoded = {0};
    EXPECT(buffer_add_from_base64(&decoded, line));
    struct bytes input = exact_copy(buffer_bytes(&decoded));
    LLVMFuzzerTestOneInput(input.data, input.size);
    bytes_free(input);
    buffer_free(&decoded);
}

static bool replay_file(const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file) {
        perror(path);
        return false;
    }
    char *line = NULL;
    size_t capacity = 0;
    size_t inputs = 0;
    for (unsigned number = 1; getline(&line, &capacity, file) > 0; number++) {
        if (line[0] == '#')
            continue;
        fprintf(stderr, "%s:%u\n", basename(path), number);
        replay_line(bytes_at(line, strcspn(line, "\r\n")));
        inputs++;
    }
    free(line);
    fclose(file);
    return EXPECT(inputs > 0);
}

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++)
        if (!replay_file(arguments[i]))
            return EXIT_FAILURE;
    return count > 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
