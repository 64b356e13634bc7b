#include "store/pgque/address.h"

enum { ROW_ID_SIZE = 6, TAG_SHIFT = 8 * ROW_ID_SIZE, NO_TAG = -1 };

/* The offsets of a location's parts. */
enum { AT_TXID = 0, AT_ID = 8, AT_TABLE = 16, AT_ROW_ID = 20, AT_WEIGHT = 26, LOCATION_SIZE = 30 };

static uint64_t address_of(const uint8_t *table, const uint8_t *row_id)
{
    return (uint64_t)read_u32(table) << TAG_SHIFT | (uint64_t)read_u32(row_id) << 16 |
           read_u16(row_id + 4);
}

uint64_t row_address(struct row *row)
{
    const uint8_t *table = row_bytes(row).data;
    return address_of(table, row_bytes(row).data);
}

void address_list_add(struct address_list *list, uint64_t address)
{
    uint8_t encoded[sizeof address];
    write_u64(encoded, address);
    array_add_integer(&list->tags, address ? (int64_t)(address >> TAG_SHIFT) : NO_TAG);
    array_add_text(&list->row_ids, bytes_at(encoded + sizeof encoded - ROW_ID_SIZE, ROW_ID_SIZE));
}

void parameter_addresses(struct parameters *parameters, struct address_list *list)
{
    parameter_integers(parameters, &list->tags);
    parameter_row_ids(parameters, &list->row_ids);
}

void key_list_add(struct key_list *list, struct event_key key)
{
    range_set_add(&list->txid_set, key.txid, key.txid + 1);
    array_add_integer(&list->txids, key.txid);
    array_add_integer(&list->ids, key.id);
    address_list_add(&list->addresses, key.address);
}

void parameter_keys(struct parameters *parameters, struct key_list *list)
{
    parameter_set(parameters, &list->txid_set);
    parameter_integers(parameters, &list->txids);
    parameter_integers(parameters, &list->ids);
    range_set_free(&list->txid_set);
}

size_t location_count(struct bytes locations)
{
    return locations.size / LOCATION_SIZE;
}

struct location location_at(struct bytes locations, size_t index)
{
    const uint8_t *at = locations.data + index * LOCATION_SIZE;
    return (struct location){.event = {.txid = (int64_t)read_u64(at + AT_TXID),
                                       .id = (int64_t)read_u64(at + AT_ID),
                                       .address = address_of(at + AT_TABLE, at + AT_ROW_ID)},
                             .weight = read_u32(at + AT_WEIGHT)};
}
