"""An independent client: writes payments with confluent-kafka's serializers, and reads Avro back.

client.py BROKERS REGISTRY write PREFIX
client.py BROKERS REGISTRY read TOPIC COUNT
"""

import json
import sys
import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from confluent_kafka import Consumer, Producer
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    timestamp_pb2,
    wrappers_pb2,
)

START = datetime(2025, 1, 15, 8, tzinfo=UTC)

Serializer = Callable[[Any, SerializationContext], bytes | None]
# Each record's serializer and value.
Records = list[tuple[Serializer, Any]]

PLACE = {"type": "record", "name": "shop.Place", "fields": [{"name": "city", "type": "string"}]}

AVRO_FIELDS = {
    "at": {"type": "long", "logicalType": "timestamp-millis"},
    "user": "string",
    "amount": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    "kind": {"type": "enum", "name": "Kind", "symbols": ["CASH", "CARD"]},
    "place": ["null", "shop.Place"],
    "tags": {"type": "map", "values": "long"},
    "day": {"type": "int", "logicalType": "date"},
    "id": {"type": "string", "logicalType": "uuid"},
}

PLACE_PROTO = """
name: "place.proto" package: "shop" syntax: "proto3"
message_type { name: "Place" field { name: "city" number: 1 type: TYPE_STRING } }
"""

# Payment is not the file's first message, so its records carry an index.
PAYMENT_PROTO = """
name: "payment.proto" package: "shop" syntax: "proto3"
dependency: ["google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto", "place.proto"]
enum_type { name: "Kind" value { name: "CASH" number: 0 } value { name: "CARD" number: 1 } }
message_type { name: "Refund" }
message_type {
  name: "Payment"
  field { name: "at" number: 1 type_name: ".google.protobuf.Timestamp" }
  field { name: "user" number: 2 type: TYPE_STRING }
  field { name: "amount" number: 3 type_name: ".google.protobuf.DoubleValue" }
  field { name: "kind" number: 4 type_name: ".shop.Kind" }
  field { name: "place" number: 5 type_name: ".shop.Place" }
}
"""


def payments() -> list[dict[str, Any]]:
    """Ann pays a little and then a lot; Bob never pays a lot."""
    rows = [("ann", 0.5, "CASH"), ("bob", 0.25, "CARD"), ("ann", 900.1, "CARD"), ("bob", 7, "CASH")]
    return [
        {
            "at": START + timedelta(seconds=second),
            "user": user,
            "amount": amount,
            "kind": kind,
            "place": {"city": "Zürich"},
        }
        for second, (user, amount, kind) in enumerate(rows)
    ]


def avro_records(registry: SchemaRegistryClient, prefix: str) -> Records:
    registry.register_schema(f"{prefix}.place", Schema(json.dumps(PLACE), "AVRO"))
    references = [SchemaReference("shop.Place", f"{prefix}.place", 1)]

    def serializer(fields: list[dict[str, Any]]) -> Serializer:
        text = json.dumps({"type": "record", "name": "shop.Payment", "fields": fields})
        made: Serializer = AvroSerializer(registry, Schema(text, "AVRO", references))
        return made

    fields: list[dict[str, Any]] = [{"name": name, "type": of} for name, of in AVRO_FIELDS.items()]
    old = serializer(fields)
    # The new version arrives between the two events of the match, and moves every field.
    new = serializer([{"name": "note", "type": "string", "default": ""}, *fields])
    more = {"note": "new", "tags": {"risk": 3}, "day": date(2025, 1, 15), "id": UUID(int=1)}
    return [
        (old if number < 2 else new, payment | more | {"amount": Decimal(str(payment["amount"]))})
        for number, payment in enumerate(payments())
    ]


def protobuf_records(registry: SchemaRegistryClient) -> Records:
    pool = descriptor_pool.DescriptorPool()
    for module in (timestamp_pb2, wrappers_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    for text in (PLACE_PROTO, PAYMENT_PROTO):
        pool.Add(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()))
    message = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Payment"))
    serializer = ProtobufSerializer(message, registry)
    return [
        (serializer, message(**payment | {"amount": {"value": payment["amount"]}}))
        for payment in payments()
    ]


def json_records(registry: SchemaRegistryClient) -> Records:
    text = {"type": "string"}
    place = {"type": "object", "properties": {"city": text}}
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Payment",
        "type": "object",
        "properties": {
            "at": text,
            "user": text,
            "amount": {"type": "number"},
            "kind": text,
            "place": place,
        },
    }
    serializer = JSONSerializer(json.dumps(schema), registry)
    return [(serializer, payment | {"at": payment["at"].isoformat()}) for payment in payments()]


def write(brokers: str, registry: SchemaRegistryClient, prefix: str) -> None:
    producer = Producer({"bootstrap.servers": brokers})
    key_serializer = AvroSerializer(registry, '"string"')
    formats = {
        "avro": avro_records(registry, prefix),
        "protobuf": protobuf_records(registry),
        "json": json_records(registry),
    }
    for name, records in formats.items():
        topic = f"{prefix}.{name}"
        for serializer, value in records:
            producer.produce(
                topic,
                key=key_serializer("till-1", SerializationContext(topic, MessageField.KEY)),
                value=serializer(value, SerializationContext(topic, MessageField.VALUE)),
            )
    if producer.flush(60) > 0:
        sys.exit("some records were not delivered")


def read(brokers: str, registry: SchemaRegistryClient, topic: str, count: int) -> None:
    settings = {"bootstrap.servers": brokers, "group.id": topic, "auto.offset.reset": "earliest"}
    consumer = Consumer(settings)
    consumer.subscribe([topic])
    deserializer = AvroDeserializer(registry)
    deadline = time.monotonic() + 60
    while count > 0:
        if time.monotonic() > deadline:
            sys.exit(f"{count} records never came")
        record = consumer.poll(1)
        if record is not None and record.error() is None:
            value = deserializer(record.value(), SerializationContext(topic, MessageField.VALUE))
            print(json.dumps(value, default=str, separators=(",", ":")))
            count -= 1
    consumer.close()


def main() -> None:
    brokers, url, command, name, *rest = sys.argv[1:]
    registry = SchemaRegistryClient({"url": url})
    if command == "write":
        write(brokers, registry, name)
    else:
        read(brokers, registry, name, int(rest[0]))


if __name__ == "__main__":
    main()
