package peers;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * Sends events at a steady rate, each stamped in microseconds as it is sent, and times every match
 * from its last event's stamp until a read_committed consumer has it.
 */
final class Latency {
  private static final long MICROS = 1_000_000;

  private final long epochAtZero = System.currentTimeMillis() * 1000 - System.nanoTime() / 1000;
  private final Client client;
  private final String input;
  private final String output;
  private final List<Template> templates;
  private volatile boolean isDone;

  /** An event's key, and its JSON after the time. */
  private record Template(byte[] key, String rest) {
    Template(String line) {
      this(Client.bytes(Reading.parse(line).id()), line.substring(line.indexOf(',')));
    }
  }

  Latency(Client client, String input, String output, Path events) throws IOException {
    this.client = client;
    this.input = input;
    this.output = output;
    try (Stream<String> lines = Files.lines(events)) {
      templates = lines.limit(100_000).map(Template::new).toList();
    }
  }

  /** The seconds start at the first match. Their first third warms up, and is left out. */
  String measure(long rate, long seconds) {
    try (KafkaConsumer<byte[], byte[]> consumer = client.reader(output)) {
      CompletableFuture<Long> achieved = CompletableFuture.supplyAsync(() -> send(rate));
      long[] sorted = receive(consumer, seconds * MICROS);
      isDone = true;
      return "\"rate\":" + achieved.join()
          + ",\"matches\":" + sorted.length
          + ",\"p50\":" + sorted[sorted.length / 2] / 1e3
          + ",\"p99\":" + sorted[(int) (sorted.length * 0.99)] / 1e3
          + ",\"max\":" + sorted[sorted.length - 1] / 1e3;
    }
  }

  /** Returns the rate that it kept. */
  private long send(long rate) {
    try (KafkaProducer<byte[], byte[]> producer = client.producer(5)) {
      producer.partitionsFor(input);
      long count = 0;
      long start = now();
      for (long now = start; !isDone; now = now()) {
        if (count * MICROS / rate > now - start) {
          LockSupport.parkNanos(500_000);
          continue;
        }
        Template event = templates.get((int) (count++ % templates.size()));
        byte[] value = Client.bytes("{\"ts\":" + now + event.rest);
        producer.send(new ProducerRecord<>(input, event.key, value));
      }
      return count * MICROS / (now() - start);
    }
  }

  /** Reads until every partition is well past the end, so that slow matches are not left out. */
  private long[] receive(KafkaConsumer<byte[], byte[]> consumer, long length) {
    LongStream.Builder latencies = LongStream.builder();
    long giveUp = now() + length + 90 * MICROS;
    long start = 0;
    int unfinished = (1 << Client.PARTITIONS) - 1;
    while (unfinished != 0) {
      if (now() > giveUp) {
        throw new IllegalStateException("the matches are more than a minute behind");
      }
      for (ConsumerRecord<byte[], byte[]> match : consumer.poll(Duration.ofMillis(100))) {
        start = start == 0 ? now() : start;
        long stamp = Matches.read(match.value())[2];
        if (stamp >= start + length + MICROS) {
          unfinished &= ~(1 << match.partition());
        } else if (stamp >= start + length / 3 && stamp < start + length) {
          latencies.add(now() - stamp);
        }
      }
    }
    return latencies.build().sorted().toArray();
  }

  private long now() {
    return epochAtZero + System.nanoTime() / 1000;
  }
}
