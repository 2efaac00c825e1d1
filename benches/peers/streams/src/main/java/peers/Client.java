package peers;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ExecutionException;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * The driver's hands on Kafka. It takes one command a line, with tabs between the words, and answers
 * each with a line of JSON.
 *
 * <p>Argument: BROKERS.
 */
public final class Client {
  static final int PARTITIONS = 4;

  private final String brokers;
  private final Admin admin;
  private final KafkaConsumer<byte[], byte[]> watcher;

  private Client(String brokers) {
    this.brokers = brokers;
    admin = Admin.create(Map.of("bootstrap.servers", brokers));
    watcher = consumer("read_uncommitted");
  }

  public static void main(String[] arguments) throws Exception {
    Client client = new Client(arguments[0]);
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      String[] words = line.split("\t");
      String topic = words[1];
      String members =
          switch (words[0]) {
            case "create" -> client.create(topic);
            case "load" -> client.load(topic, Path.of(words[2]), true);
            case "scatter" -> client.load(topic, Path.of(words[2]), false);
            case "written" -> client.written(topic);
            case "stored" -> client.stored(topic, Long.parseLong(words[2]));
            case "committed" -> client.committed(topic, Long.parseLong(words[2]));
            case "latency" ->
                new Latency(client, topic, words[2], Path.of(words[3]))
                    .measure(Long.parseLong(words[4]), Long.parseLong(words[5]));
            default -> throw new IllegalArgumentException("unknown command: " + line);
          };
      System.out.println("{" + members + "}");
    }
  }

  private String create(String topic) throws ExecutionException, InterruptedException {
    admin.createTopics(List.of(new NewTopic(topic, PARTITIONS, (short) 1))).all().get();
    return "";
  }

  /**
   * Writes a file, keyed by id or to random partitions, then to each partition an event that closes
   * every window.
   */
  private String load(String topic, Path file, boolean keyed) throws IOException {
    Random random = new Random(1);
    try (KafkaProducer<byte[], byte[]> producer = producer(100);
        BufferedReader lines = Files.newBufferedReader(file)) {
      long last = 0;
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        byte[] value = bytes(line);
        Reading event = Reading.parse(value);
        last = event.ts();
        Integer partition = keyed ? null : random.nextInt(PARTITIONS);
        producer.send(new ProducerRecord<>(topic, partition, last, bytes(event.id()), value));
      }
      long end = last + 60_000;
      byte[] closing = bytes("{\"ts\":" + end + ",\"type\":\"Z\",\"id\":\"end\",\"value\":0}");
      for (int partition = 0; partition < PARTITIONS; partition++) {
        producer.send(new ProducerRecord<>(topic, partition, end, bytes("end"), closing));
      }
    }
    return "";
  }

  /** How far a topic has grown, committed or not. Asking costs the machine next to nothing. */
  private String written(String topic) {
    long sum = watcher.endOffsets(partitions(topic)).values().stream().mapToLong(it -> it).sum();
    return "\"records\":" + sum;
  }

  /** The bytes of the keys and values in a topic's first partition, from an offset to its end. */
  private String stored(String topic, long from) {
    TopicPartition partition = new TopicPartition(topic, 0);
    List<TopicPartition> only = List.of(partition);
    long end = watcher.endOffsets(only).get(partition);
    long bytes = 0;
    try (KafkaConsumer<byte[], byte[]> consumer = consumer("read_uncommitted")) {
      consumer.assign(only);
      consumer.seek(partition, Math.max(from, watcher.beginningOffsets(only).get(partition)));
      while (consumer.position(partition) < end) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          bytes += record.serializedKeySize() + record.serializedValueSize();
        }
      }
    }
    return "\"bytes\":" + bytes + ",\"end\":" + end;
  }

  /** Reads the committed matches to the topic's end, waiting a while for those expected. */
  private String committed(String topic, long expected) {
    Matches matches = new Matches();
    long deadline = System.nanoTime() + Duration.ofMinutes(1).toNanos();
    try (KafkaConsumer<byte[], byte[]> consumer = reader(topic)) {
      while (System.nanoTime() < deadline
          && (matches.count() < expected || !isAtEnd(consumer, topic))) {
        consumer.poll(Duration.ofMillis(100)).forEach(it -> matches.add(Matches.read(it.value())));
      }
    }
    return matches.toString();
  }

  private boolean isAtEnd(KafkaConsumer<byte[], byte[]> consumer, String topic) {
    return watcher.endOffsets(partitions(topic)).entrySet().stream()
        .allMatch(end -> consumer.position(end.getKey()) >= end.getValue());
  }

  KafkaConsumer<byte[], byte[]> reader(String topic) {
    KafkaConsumer<byte[], byte[]> consumer = consumer("read_committed");
    consumer.assign(partitions(topic));
    consumer.seekToBeginning(partitions(topic));
    return consumer;
  }

  KafkaProducer<byte[], byte[]> producer(int lingerMillis) {
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers", brokers,
            "compression.type", "lz4",
            "batch.size", 65536,
            "linger.ms", lingerMillis);
    return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
  }

  private KafkaConsumer<byte[], byte[]> consumer(String isolation) {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", brokers, "isolation.level", isolation, "max.poll.records", 10_000);
    return new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
  }

  private static List<TopicPartition> partitions(String topic) {
    return IntStream.range(0, PARTITIONS).mapToObj(at -> new TopicPartition(topic, at)).toList();
  }

  static byte[] bytes(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }
}
