package peers;

import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * Kafka to Kafka, exactly once, with a slot for each core, until the input's end.
 *
 * <p>Arguments: WORKLOAD BROKERS INPUT OUTPUT STATE_FOLDER [BYTES]. With BYTES, state is in RocksDB,
 * which has that much memory.
 */
public final class FlinkKafka {
  private FlinkKafka() {}

  public static void main(String[] arguments) throws Exception {
    String brokers = arguments[1];
    String output = arguments[3];
    Configuration settings = new Configuration();
    settings.setString("pipeline.object-reuse", "true");
    settings.setString("pipeline.generic-types", "false");
    settings.setString("execution.checkpointing.interval", "10s");
    settings.setString("execution.checkpointing.dir", "file://" + arguments[4]);
    settings.setString("restart-strategy.type", "none");
    settings.setString("rest.bind-address", "127.0.0.1");
    // Frequent watermarks and small fetches keep the partitions in step, and so the state small.
    settings.setString("pipeline.auto-watermark-interval", "20ms");
    int slots = Math.min(4, Runtime.getRuntime().availableProcessors());
    if (arguments.length > 5) {
      settings.setString("state.backend.type", "rocksdb");
      settings.setString("execution.checkpointing.incremental", "true");
      settings.setString("state.backend.rocksdb.localdir", arguments[4] + "-rocksdb");
      settings.setString("state.backend.rocksdb.memory.fixed-per-slot", Long.parseLong(arguments[5]) / slots + "b");
      // Its timers stay on the heap, which is faster, and beyond those bytes.
      settings.setString("state.backend.rocksdb.timer-service.factory", "HEAP");
    }
    StreamExecutionEnvironment flink =
        StreamExecutionEnvironment.createLocalEnvironment(slots, settings);

    KafkaSource<Event> source =
        KafkaSource.<Event>builder()
            .setBootstrapServers(brokers)
            .setTopics(arguments[2])
            .setGroupId(output)
            .setStartingOffsets(OffsetsInitializer.earliest())
            .setBounded(OffsetsInitializer.latest())
            .setProperty("max.partition.fetch.bytes", "65536")
            .setValueOnlyDeserializer(new Parser())
            .build();
    DataStream<Event> events =
        flink.fromSource(
            source,
            WatermarkStrategy.<Event>forMonotonousTimestamps()
                .withTimestampAssigner((event, previous) -> event.ts()),
            "events");
    KafkaSink<long[]> sink =
        KafkaSink.<long[]>builder()
            .setBootstrapServers(brokers)
            .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
            .setTransactionalIdPrefix(output)
            .setProperty("transaction.timeout.ms", "600000")
            .setProperty("linger.ms", "50")
            .setProperty("batch.size", "262144")
            .setProperty("compression.type", "lz4")
            .setRecordSerializer(
                KafkaRecordSerializationSchema.<long[]>builder()
                    .setTopic(output)
                    .setValueSerializationSchema(new Writer())
                    .build())
            .build();
    Workloads.matches(arguments[0], events).sinkTo(sink);
    flink.execute();
    // The driver reads this process's figures, and then ends it.
    System.in.read();
  }

  private static final class Parser extends AbstractDeserializationSchema<Event> {
    private static final long serialVersionUID = 1;

    @Override
    public Event deserialize(byte[] message) {
      return new Event(Reading.parse(message));
    }
  }

  private static final class Writer implements SerializationSchema<long[]> {
    private static final long serialVersionUID = 1;

    @Override
    public byte[] serialize(long[] times) {
      return times.length == 2
          ? Matches.write(times[0], times[1])
          : Matches.write(times[0], times[1], times[2]);
    }
  }
}
