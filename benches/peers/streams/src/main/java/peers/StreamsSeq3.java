package peers;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * seq3 as a Kafka Streams processor written for this one pattern, exactly once. It trusts the input
 * to be keyed by id and in order, so it neither repartitions nor sorts.
 *
 * <p>Arguments: BROKERS INPUT OUTPUT STATE_FOLDER.
 */
public final class StreamsSeq3 implements Processor<String, byte[], String, byte[]> {
  private static final long WINDOW = 9999;
  /** A stored event is its time, its value and its type. */
  private static final int ENTRY = Long.BYTES + Integer.BYTES + Character.BYTES;

  private ProcessorContext<String, byte[]> context;
  private KeyValueStore<String, byte[]> recent;

  public static void main(String[] arguments) throws IOException {
    Topology topology = new Topology();
    topology
        .addSource("in", Serdes.String().deserializer(), Serdes.ByteArray().deserializer(), arguments[1])
        .addProcessor("seq3", StreamsSeq3::new, "in")
        .addStateStore(
            Stores.keyValueStoreBuilder(
                    Stores.inMemoryKeyValueStore("recent"), Serdes.String(), Serdes.ByteArray())
                .withCachingEnabled(),
            "seq3")
        .addSink("out", arguments[2], Serdes.String().serializer(), Serdes.ByteArray().serializer(), "seq3");

    Properties settings = new Properties();
    settings.put("application.id", arguments[2]);
    settings.put("bootstrap.servers", arguments[0]);
    settings.put("state.dir", arguments[3]);
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("commit.interval.ms", 1000);
    settings.put("num.stream.threads", Math.min(4, Runtime.getRuntime().availableProcessors()));
    settings.put("producer.batch.size", 262144);
    settings.put("producer.compression.type", "lz4");
    try (KafkaStreams streams = new KafkaStreams(topology, settings)) {
      streams.start();
      // The driver reads this process's figures, and then ends it.
      System.in.read();
    }
  }

  @Override
  public void init(ProcessorContext<String, byte[]> context) {
    this.context = context;
    recent = context.getStateStore("recent");
  }

  @Override
  public void process(Record<String, byte[]> record) {
    Reading event = Reading.parse(record.value());
    if (event.type() > 'C') {
      return;
    }
    byte[] bytes = recent.get(record.key());
    ByteBuffer stored = ByteBuffer.wrap(bytes == null ? new byte[0] : bytes);
    int end = stored.limit();
    int start = 0;
    while (start < end && stored.getLong(start) < event.ts() - WINDOW) {
      start += ENTRY;
    }
    if (event.type() != 'C') {
      ByteBuffer longer = ByteBuffer.wrap(Arrays.copyOfRange(stored.array(), start, end + ENTRY));
      longer.position(end - start).putLong(event.ts()).putInt(event.value()).putChar(event.type());
      recent.put(record.key(), longer.array());
      return;
    }
    for (int b = start; b < end; b += ENTRY) {
      if (type(stored, b) != 'B' || value(stored, b) >= event.value()) {
        continue;
      }
      for (int a = start; a < b; a += ENTRY) {
        if (type(stored, a) == 'A' && value(stored, a) < value(stored, b)) {
          byte[] match = Matches.write(stored.getLong(a), stored.getLong(b), event.ts());
          context.forward(record.withValue(match));
        }
      }
    }
  }

  private static int value(ByteBuffer stored, int at) {
    return stored.getInt(at + Long.BYTES);
  }

  private static char type(ByteBuffer stored, int at) {
    return stored.getChar(at + Long.BYTES + Integer.BYTES);
  }
}
