#include "orders.h"

#include "base.h"
#include "message.h"
#include "options.h"

#include <stdio.h>
#include <string.h>

enum { FIRST_ITEMS = 4096, ITEM_LEAST = 128, ITEM_MOST = 512, DRAWS = 24 };

#define PICK(words, number) (words)[(number) % (sizeof(words) / sizeof *(words))]

static const char *const given_names[] = {"Amara", "Bjorn", "Chen",  "Dolores", "Emeka", "Fatima",
                                          "Goran", "Hana",  "Ilyas", "Julia",   "Kenji", "Leila"};
static const char *const surnames[] = {"Okafor", "Lindqvist", "Zhang", "Navarro", "Haddad", "Novak",
                                       "Tanaka", "Schneider", "Rossi", "Dubois",  "Murphy"};
static const char *const cities[] = {"Rotterdam", "Lyon",   "Gdansk", "Porto", "Leipzig",
                                     "Turin",     "Aarhus", "Graz",   "Cork",  "Valencia"};
static const char *const colours[] = {"Black", "White", "Navy",  "Olive",    "Crimson", "Sand",
                                      "Teal",  "Grey",  "Amber", "Burgundy", "Ivory",   "Coral"};
static const char *const materials[] = {"cotton",  "steel", "oak",    "leather", "ceramic", "wool",
                                        "bamboo",  "glass", "copper", "linen",   "walnut",  "nylon",
                                        "granite", "cork",  "canvas", "rubber"};
static const char *const goods[] = {
    "desk lamp",    "backpack",      "kettle",         "bookshelf",   "cushion cover",
    "water bottle", "notebook",      "frying pan",     "doormat",     "plant pot",
    "wall clock",   "cutting board", "phone case",     "storage box", "umbrella",
    "bar stool",    "picture frame", "laundry basket", "coat hook",   "serving tray"};
static const char *const states[] = {"reserved", "picked", "packed", "backordered"};

static char *items;    /* each with a comma before it */
static size_t *starts; /* of each item, and the end of the last */

/* By SplitMix64. */
static void draw(uint64_t seed, unsigned numbers[DRAWS])
{
    for (int i = 0; i < DRAWS; i++) {
        uint64_t mixed = (seed * DRAWS + i + 1) * 0x9e3779b97f4a7c15;
        mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
        mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
        numbers[i] = mixed >> 32;
    }
}

static size_t write_item(char *text, long number)
{
    unsigned n[DRAWS];
    draw(~number, n);
    unsigned quantity = 1 + n[0] % 6, cents = 199 + n[1] % 25000;
    return snprintf(text, ITEM_MOST,
                    ",{\"id\":\"%08x-%04x-4%03x-a%03x-%04x%08x\",\"sku\":\"SKU-%07u\","
                    "\"name\":\"%s %s %s\",\"quantity\":%u,\"unit_price\":%u.%02u,"
                    "\"total\":%u.%02u,\"currency\":\"EUR\",\"warehouse\":\"%s\",\"status\":\"%s\","
                    "\"updated_at\":\"2025-03-%02uT%02u:%02u:%02u.%03uZ\"}",
                    n[2], n[3] >> 16, n[4] >> 20, n[5] >> 20, n[6] >> 16, n[7], n[8] % 10000000,
                    PICK(colours, n[9]), PICK(materials, n[10]), PICK(goods, n[11]), quantity,
                    cents / 100, cents % 100, quantity * cents / 100, quantity * cents % 100,
                    PICK(cities, n[12]), PICK(states, n[13]), 1 + n[14] % 28, n[15] % 24,
                    n[16] % 60, n[17] % 60, n[18] % 1000);
}

void orders_open(void)
{
    long count = FIRST_ITEMS + options.size / ITEM_LEAST;
    items = allocate(count, ITEM_MOST);
    starts = allocate(count + 1, sizeof *starts);
    for (long i = 0; i < count; i++)
        starts[i + 1] = starts[i] + write_item(items + starts[i], i);
}

static size_t write_head(char *text, long id, const unsigned n[DRAWS])
{
    const char *given = PICK(given_names, n[0]), *surname = PICK(surnames, n[1]);
    return snprintf(
        text, ITEM_MOST,
        "\",\"order\":%ld,\"created_at\":\"2025-03-%02uT%02u:%02u:%02uZ\","
        "\"customer\":{\"id\":%u,\"name\":\"%s %s\",\"email\":\"%s.%s%u@example.com\"},"
        "\"ship_to\":{\"street\":\"%u %s Street\",\"city\":\"%s\",\"postcode\":\"%05u\"},"
        "\"items\":[",
        10000000 + id, 1 + n[2] % 28, n[3] % 24, n[4] % 60, n[5] % 60, n[6] % 10000000, given,
        surname, given, surname, n[7] % 100, 1 + n[8] % 300, PICK(surnames, n[9]),
        PICK(cities, n[10]), n[11] % 100000);
}

/* Takes up what is too short for another item, and compresses no better than one. */
static void write_signature(char *text, size_t size, unsigned seed)
{
    for (size_t i = 0; i < size; i++) {
        seed = seed * 1664525 + 1013904223;
        text[i] = "0123456789abcdef"[seed >> 28];
    }
}

void order_write(uint8_t *body, long id)
{
    static const char after_items[] = "],\"signature\":\"", last[] = "\"}";
    unsigned n[DRAWS];
    draw(id, n);
    char *at = (char *)mempcpy(body, ORDER_START, sizeof ORDER_START - 1) + STAMP_SIZE;
    char *end = (char *)body + options.size - (sizeof last - 1);
    at += write_head(at, id, n);
    size_t room = end - at - (sizeof after_items - 1);
    size_t next = n[12] % FIRST_ITEMS, from = starts[next] + 1;
    do
        next++;
    while (starts[next + 1] - from <= room);
    at = mempcpy(at, items + from, starts[next] - from);
    at = mempcpy(at, after_items, sizeof after_items - 1);
    write_signature(at, end - at, n[13]);
    memcpy(end, last, sizeof last - 1);
}
