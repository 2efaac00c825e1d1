import io.debezium.data.VariableScaleDecimal;
import io.debezium.time.Interval;
import io.debezium.time.MicroDuration;
import io.debezium.time.MicroTime;
import io.debezium.time.MicroTimestamp;
import io.debezium.time.NanoTimestamp;
import io.debezium.time.ZonedTime;
import io.debezium.time.ZonedTimestamp;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.data.Date;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Time;
import org.apache.kafka.connect.data.Timestamp;
import org.apache.kafka.connect.json.JsonConverter;

/**
 * Writes changes with Kafka Connect's own JSON converter and Debezium's own types: to the topics
 * PREFIX.MODE.orders and PREFIX.MODE.customers, for each way of setting the converter up.
 */
public final class WriteChanges {
    private static final OffsetDateTime PLACED = OffsetDateTime.parse("2025-01-15T09:00:00.123+01:00");
    private static final Schema KEY = SchemaBuilder.struct().field("id", Schema.INT32_SCHEMA).build();
    private static final Schema CUSTOMER = SchemaBuilder.struct().field("limit", Decimal.schema(2)).build();

    private final KafkaProducer<byte[], byte[]> producer;
    private final String prefix;
    private final JsonConverter converter = new JsonConverter();

    private WriteChanges(KafkaProducer<byte[], byte[]> producer, String prefix, boolean schemas, String decimals) {
        this.producer = producer;
        this.prefix = prefix;
        converter.configure(Map.of("schemas.enable", schemas, "decimal.format", decimals), false);
    }

    public static void main(String[] arguments) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", arguments[0]);
        try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            new WriteChanges(producer, arguments[1] + ".base64", true, "BASE64").write();
            new WriteChanges(producer, arguments[1] + ".numeric", true, "NUMERIC").write();
            new WriteChanges(producer, arguments[1] + ".bare", false, "NUMERIC").write();
        }
    }

    /** Customer 42 has a struct for a key, 43 a string, and 44 is deleted. Each places one order. */
    private void write() throws Exception {
        Struct customer = new Struct(CUSTOMER).put("limit", new BigDecimal("99.95"));
        send("customers", KEY, key(42), CUSTOMER, customer);
        send("customers", Schema.STRING_SCHEMA, "43", CUSTOMER, customer);
        send("customers", KEY, key(44), CUSTOMER, customer);
        send("customers", KEY, key(44), null, null);
        for (int id : List.of(42, 43, 44)) {
            Struct order = order();
            Schema change = SchemaBuilder.struct()
                .field("before", order.schema())
                .field("after", order.schema())
                .field("op", Schema.STRING_SCHEMA);
            send("orders", KEY, key(id), change, new Struct(change).put("after", order).put("op", "c"));
            send("orders", KEY, key(id), null, null);
        }
    }

    private static Struct key(int id) {
        return new Struct(KEY).put("id", id);
    }

    private record Column(String name, Schema schema, Object value) {}

    private static Struct order() {
        Instant instant = PLACED.toInstant();
        LocalDateTime local = LocalDateTime.parse("2025-01-15T08:00:00.123");
        Schema variable = VariableScaleDecimal.schema();
        List<Column> columns = List.of(
            new Column("amount", Decimal.schema(2), new BigDecimal("-12345678901234567890.05")),
            new Column("fees", SchemaBuilder.array(Decimal.schema(1)), List.of(new BigDecimal("0.1"))),
            new Column("rate", variable, VariableScaleDecimal.fromLogical(variable, new BigDecimal("1.125"))),
            new Column("day", Date.SCHEMA, java.util.Date.from(Instant.parse("2025-01-15T00:00:00Z"))),
            new Column("time", Time.SCHEMA, new java.util.Date(28_800_123)),
            new Column("at", Timestamp.SCHEMA, java.util.Date.from(instant)),
            new Column("epoch_day", io.debezium.time.Date.schema(), io.debezium.time.Date.toEpochDay(local, null)),
            new Column("micro_at", MicroTimestamp.schema(), MicroTimestamp.toEpochMicros(local, null)),
            new Column("nano_at", NanoTimestamp.schema(), NanoTimestamp.toEpochNanos(local, null)),
            new Column("zoned_at", ZonedTimestamp.schema(), ZonedTimestamp.toIsoString(PLACED, null, null, null)),
            new Column("micro_time", MicroTime.schema(), MicroTime.toMicroOfDay(local, false)),
            new Column("zoned_time", ZonedTime.schema(), ZonedTime.toIsoString(PLACED.toOffsetTime(), null)),
            new Column("micro_span", MicroDuration.schema(), MicroDuration.durationMicros(0, 1, 0, 0, 0, 1.5, 365.25 / 12)),
            new Column("span", Interval.schema(), Interval.toIsoString(0, 1, 0, 0, 0, new BigDecimal("1.5"))));
        SchemaBuilder schema = SchemaBuilder.struct().optional();
        columns.forEach(column -> schema.field(column.name(), column.schema()));
        Struct order = new Struct(schema.build());
        columns.forEach(column -> order.put(column.name(), column.value()));
        return order;
    }

    private void send(String name, Schema keySchema, Object key, Schema schema, Object value) throws Exception {
        String topic = prefix + "." + name;
        byte[] keyBytes = converter.fromConnectData(topic, keySchema, key);
        producer.send(new ProducerRecord<>(topic, keyBytes, converter.fromConnectData(topic, schema, value))).get();
    }
}
