"""The parsers written in SQL, on seeded mutations of valid input."""

import base64
import json
import random
import re
import struct
from urllib.parse import urlencode

import pytest
from psycopg2 import errors

from support import api
from support.seeds import seeds

MUTANTS = 150
RECEIPT = re.compile(r"([0-9]{1,18}\.){3}[0-9a-f]{32}")
WIDTHS = {"t": 1, "b": 1, "B": 1, "s": 2, "u": 2, "I": 4, "i": 4, "f": 4, "D": 5, "l": 8, "L": 8, "d": 8, "T": 8, "V": 0}
SCALARS = [None, True, 0, 1, -1, 2, 255, 256, 1.5, 2**31, 2**63 - 1, 2**63, -2**63 - 1, 1e300, 1e-300,
           "", "700000", "a", "é" * 128, "x" * 255, "{[1,5)}", "events", [], {}]


def mutated(chance, whole, pieces):
    """With a few stretches replaced by one of `pieces`, or by another stretch."""
    for _ in range(chance.randint(1, 3)):
        start, other = chance.randrange(len(whole) + 1), chance.randrange(len(whole) + 1)
        piece = chance.choice([*pieces, whole[other:other + chance.randint(1, 20)]])
        whole = whole[:start] + piece + whole[start + chance.choice([0, 1, len(piece)]):]
    return whole


def mutated_json(chance, whole):
    """With one value somewhere inside replaced, wrapped or left out."""
    if not whole or not isinstance(whole, (dict, list)) or chance.random() < 0.1:
        return chance.choice([*SCALARS, [whole], {"a": whole}])
    copy = whole.copy()
    place = chance.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if chance.random() < 0.1:
        del copy[place]
    else:
        copy[place] = mutated_json(chance, copy[place])
    return copy


def long_string(data):
    return struct.pack(">I", len(data)) + data


def any_bytes(chance, size):
    return bytes(chance.choice([0, 0x7f, 0x80, 0xff, chance.randrange(256)]) for _ in range(size))


def any_field(chance, depth):
    tag = chance.choice([*WIDTHS, "S", "x", *"FA" * depth])
    if tag in WIDTHS:
        return tag.encode() + any_bytes(chance, WIDTHS[tag])
    if tag == "A":
        return b"A" + long_string(b"".join(any_field(chance, depth - 1) for _ in range(2)))
    return tag.encode() + long_string(any_table(chance, depth - 1) if tag == "F" else any_bytes(chance, 3))


def any_table(chance, depth=2):
    return b"".join(b"\1" + any_bytes(chance, 1) + any_field(chance, depth) for _ in range(chance.randrange(4)))


@pytest.mark.parametrize("seed", seeds(1))
def test_a_changed_receipt_is_refused_and_settles_nothing(t, shared_database, seed):
    chance = random.Random(seed)
    queue = t.queue({"x-pgque-receipts": True})
    t.put(queue, "a", "b")
    receipts = [message.headers["x-pgque-receipt"] for message in t.hold(queue, 2)]
    ack = "select pgque_amqp.ack(%s)"
    for _ in range(MUTANTS):
        text = mutated(chance, receipts[0], ["", *"0129af0129af.F-+ \n'٣", "9" * 18])
        if text in receipts:
            continue
        try:
            assert shared_database.value(ack, text) is False and RECEIPT.fullmatch(text), text
        except errors.InvalidParameterValue as error:
            assert "not a receipt" in str(error) and not RECEIPT.fullmatch(text), text
        except errors.UndefinedObject as error:
            assert "of no vhost" in str(error) and text.split(".")[0] != receipts[0].split(".")[0], text
    assert [shared_database.value(ack, receipt) for receipt in receipts] == [True, True]


@pytest.mark.parametrize("seed", seeds(1))
def test_any_envelope_is_decoded_or_taken_for_a_plain_event(shared_server, shared_database, seed):
    chance = random.Random(seed)

    def decode(packed):
        (row,) = shared_database.rows("select routing_key, properties, body_text from pgque_amqp.decode_event('t', 'body', %s)",
                                      "pgque-amqp/1/text:" + base64.b64encode(packed).decode())
        return row

    for _ in range(MUTANTS):
        headers = any_table(chance)
        packed = b"\1e\3key" + long_string(any_table(chance, 0)) + b"\x28\0" + long_string(headers) + b"\7"
        table = shared_database.value("select pgque_amqp.decode_table(%s)", headers)
        assert decode(packed) == ("key", {"headers": table, "priority": 7}, "body"), packed
        changed = mutated(chance, packed, [b"", b"\xff" * 4, b"\x7f\xff\xff\xff", any_bytes(chance, 1), any_field(chance, 1)])
        key, properties, body = decode(changed)
        assert body == "body" and (key is not None or properties == {"delivery_mode": 2, "type": "t"}), changed


@pytest.mark.parametrize("seed", seeds(1))
def test_any_properties_are_delivered_or_refused_with_their_cause(t, shared_database, seed):
    chance, queue, sent = random.Random(seed), t.queue(), []
    whole = {"priority": 3, "timestamp": 1700000000, "expiration": "600000", "message_id": "m", "delivery_mode": 2,
             "headers": {"text": "a", "number": 1, "list": [1, "b", {"c": 2.5}], "table": {"d": None}}}
    for number in range(MUTANTS):
        properties = mutated_json(chance, whole)
        try:
            shared_database.execute("select pgque_amqp.publish('', %s, %s::text, %s)",
                                    queue, str(number), json.dumps(properties))
            sent.append(str(number))
        except (errors.InvalidParameterValue, errors.StringDataRightTruncation) as error:
            assert re.search("propert|header|expiration", error.diag.message_primary), properties
    t.ch.consume(queue, no_ack=True)
    assert [t.ch.delivery().text for _ in sent] == sent


@pytest.mark.parametrize("seed", seeds(1))
def test_any_place_and_header_filter_get_a_page_or_a_refusal(t, shared_server, seed):
    chance, queue = random.Random(seed), t.queue({"x-max-priority": 2})
    for priority in range(3):
        t.put(queue, "a", "b", priority=priority, headers={"size": 1})
    t.hold(queue, 1)

    def page(**parameters):
        return api.exchange(shared_server, "GET", f"/api/pgque/queues/%2f/{queue}/messages?{urlencode(parameters)}")

    ids = {item["id"] for item in page()[1]}
    afters = [page(count=count)[0].getheader("X-Pgque-After").split(".") for count in (1, 3)]
    for _ in range(MUTANTS // 3):
        id, detail = chance.choice(afters)
        place = mutated_json(chance, json.loads(base64.urlsafe_b64decode(detail.replace("~", "="))))
        after = f"{id}.{base64.urlsafe_b64encode(json.dumps(place).encode()).decode().replace('=', '~')}"
        header = mutated(chance, "size=1.0e0", ["", *"=:-+.eE09'\\%é", "9" * 300])
        for parameters in {"after": after}, {"header": header}:
            reply, answer = page(**parameters)
            assert reply.status in (200, 400), (place, parameters, answer)
            assert reply.status == 400 or {item["id"] for item in answer} <= ids, (place, parameters)
