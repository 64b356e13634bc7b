#include "codec/table.h"

#include "base/memory.h"

enum { SIZE_PREFIXED = -1 };

struct field_type {
    int size;
    const char *name; /* NULL for an unknown tag */
};

static const struct field_type field_types[256] = {
    ['t'] = {1, "bool"},
    ['b'] = {1, "byte"},
    ['B'] = {1, "unsignedbyte"},
    ['s'] = {2, "short"},
    ['u'] = {2, "unsignedshort"},
    ['I'] = {4, "signedint"},
    ['i'] = {4, "unsignedint"},
    ['l'] = {8, "long"},
    ['L'] = {8, "long"},
    ['f'] = {4, "float"},
    ['d'] = {8, "double"},
    ['D'] = {5, "decimal"},
    ['T'] = {8, "timestamp"},
    ['V'] = {0, "void"},
    ['S'] = {SIZE_PREFIXED, "longstr"},
    ['x'] = {SIZE_PREFIXED, "binary"},
    ['F'] = {SIZE_PREFIXED, "table"},
    ['A'] = {SIZE_PREFIXED, "array"},
};

static const struct field_type *type_of(char tag)
{
    return &field_types[(uint8_t)tag];
}

static enum table_fault take_field(struct bytes *rest, struct field *field)
{
    struct bytes tag;
    if (!take_bytes(rest, 1, &tag))
        return TABLE_TRUNCATED;
    field->tag = (char)tag.data[0];
    const struct field_type *type = type_of(field->tag);
    if (!type->name)
        return TABLE_UNKNOWN_TAG;
    bool whole = type->size == SIZE_PREFIXED ? take_long_string(rest, &field->value)
                                             : take_bytes(rest, (size_t)type->size, &field->value);
    return whole ? TABLE_VALID : TABLE_TRUNCATED;
}

/* NOLINTNEXTLINE(misc-no-recursion): `depth_left` bounds it. */
static enum table_fault check_items(struct bytes rest, bool named, unsigned depth_left)
{
    if (depth_left == 0)
        return TABLE_TOO_DEEP;
    while (rest.size) {
        struct bytes name;
        struct field field;
        if (named && !take_short_string(&rest, &name))
            return TABLE_TRUNCATED;
        enum table_fault fault = take_field(&rest, &field);
        if (!fault && (field.tag == 'F' || field.tag == 'A'))
            fault = check_items(field.value, field.tag == 'F', depth_left - 1);
        if (fault)
            return fault;
    }
    return TABLE_VALID;
}

enum table_fault table_check(struct bytes table, unsigned max_depth)
{
    return check_items(table, true, max_depth);
}

const char *table_fault_text(enum table_fault fault)
{
    static const char *const texts[] = {
        [TABLE_VALID] = "no fault",
        [TABLE_TRUNCATED] = "a field runs past its end",
        [TABLE_UNKNOWN_TAG] = "a field has an unknown type",
        [TABLE_TOO_DEEP] = "a field table is nested too deeply",
    };
    return texts[fault];
}

bool array_next(struct bytes *rest, struct field *field)
{
    return take_field(rest, field) == TABLE_VALID;
}

bool table_next(struct bytes *rest, struct bytes *name, struct field *field)
{
    return take_short_string(rest, name) && array_next(rest, field);
}

bool table_find_bytes(struct bytes table, struct bytes name, struct field *field)
{
    for (struct bytes found; table_next(&table, &found, field);)
        if (bytes_equal(found, name))
            return true;
    return false;
}

bool table_find(struct bytes table, const char *name, struct field *field)
{
    return table_find_bytes(table, bytes_of_text(name), field);
}

bool field_to_integer(struct field field, int64_t *value)
{
    bool is_signed = strchr("bsIlL", field.tag) != NULL;
    if (!is_signed && !strchr("Bui", field.tag))
        return false;
    uint64_t bits = is_signed && field.value.data[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < field.value.size; i++)
        bits = bits << 8 | field.value.data[i];
    *value = (int64_t)bits;
    return true;
}

bool field_to_integer_or_digits(struct field field, int64_t *value)
{
    return field_is_string(field) ? bytes_to_integer(field.value, value)
                                  : field_to_integer(field, value);
}

bool field_to_float(struct field field, double *value)
{
    if (field.tag == 'f') {
        uint32_t bits = read_u32(field.value.data);
        float single;
        memcpy(&single, &bits, sizeof single);
        *value = single;
    } else if (field.tag == 'd') {
        uint64_t bits = read_u64(field.value.data);
        memcpy(value, &bits, sizeof *value);
    }
    return field.tag == 'f' || field.tag == 'd';
}

bool field_is_string(struct field field)
{
    return field.tag == 'S' || field.tag == 'x';
}

bool field_is_true(struct field field)
{
    return field.tag == 't' && field.value.data[0];
}

struct bytes table_string(struct bytes table, const char *name)
{
    struct field field;
    return table_find(table, name, &field) && field_is_string(field) ? field.value : NO_BYTES;
}

bool table_flag(struct bytes table, const char *name)
{
    struct field field;
    return table_find(table, name, &field) && field_is_true(field);
}

bool table_has_capability(struct bytes properties, const char *capability)
{
    struct field table;
    return table_find(properties, "capabilities", &table) && table.tag == 'F' &&
           table_flag(table.value, capability);
}

bool fields_equivalent(struct field a, struct field b)
{
    int64_t integers[2];
    double floats[2];
    if (field_to_integer(a, &integers[0]) && field_to_integer(b, &integers[1]))
        return integers[0] == integers[1];
    if (field_to_float(a, &floats[0]) && field_to_float(b, &floats[1]))
        return floats[0] == floats[1];
    if (a.tag == 't' && b.tag == 't')
        return field_is_true(a) == field_is_true(b);
    return (a.tag == b.tag || (field_is_string(a) && field_is_string(b))) &&
           bytes_equal(a.value, b.value);
}

const char *field_type_name(struct field field)
{
    return type_of(field.tag)->name;
}

void array_add(struct buffer *array, struct field field)
{
    buffer_add_u8(array, (uint8_t)field.tag);
    if (type_of(field.tag)->size == SIZE_PREFIXED)
        buffer_add_long_string(array, field.value);
    else
        buffer_add(array, field.value);
}

void table_add(struct buffer *table, struct bytes name, struct field field)
{
    buffer_add_short_string(table, name);
    array_add(table, field);
}

void table_add_string(struct buffer *table, const char *name, struct bytes value)
{
    table_add(table, bytes_of_text(name), (struct field){'S', value});
}

void table_add_boolean(struct buffer *table, const char *name, bool value)
{
    table_add(table, bytes_of_text(name), (struct field){'t', value ? BYTES("\1") : BYTES("\0")});
}

void table_add_integer(struct buffer *table, const char *name, char tag, int64_t value)
{
    uint8_t wide[8];
    write_u64(wide, (uint64_t)value);
    size_t size = (size_t)type_of(tag)->size;
    table_add(table, bytes_of_text(name), (struct field){tag, {wide + sizeof wide - size, size}});
}

size_t table_begin_nested(struct buffer *table, const char *name, char tag)
{
    buffer_add_short_string(table, bytes_of_text(name));
    buffer_add_u8(table, (uint8_t)tag);
    return buffer_begin_length(table);
}

struct named_field {
    struct bytes name;
    struct field field;
};

static int by_name_then_place(const void *left, const void *right)
{
    const struct named_field *a = left;
    const struct named_field *b = right;
    int order = bytes_compare(a->name, b->name);
    return order ? order : (a->name.data > b->name.data) - (a->name.data < b->name.data);
}

void table_add_sorted(struct buffer *table, struct bytes source)
{
    struct named_field *entries = NULL;
    size_t count = 0;
    size_t capacity = 0;
    for (struct named_field entry; table_next(&source, &entry.name, &entry.field);) {
        entries = grow_array(entries, &capacity, count + 1, sizeof entry);
        entries[count++] = entry;
    }
    if (count)
        qsort(entries, count, sizeof *entries, by_name_then_place);
    for (size_t i = 0; i < count; i++)
        table_add(table, entries[i].name, entries[i].field);
    free(entries);
}

void table_add_except(struct buffer *table, struct bytes source, const char *const *omitted)
{
    for (struct named_field entry; table_next(&source, &entry.name, &entry.field);) {
        const char *const *name = omitted;
        while (*name && !bytes_are(entry.name, *name))
            name++;
        if (!*name)
            table_add(table, entry.name, entry.field);
    }
}
