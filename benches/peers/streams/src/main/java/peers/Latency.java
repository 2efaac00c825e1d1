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
  /** Sending goes on for this long after the matches that count, so that none waits on silence. */
  private static final long TAIL = MICROS;

  private final long epochAtZero = System.currentTimeMillis() * 1000 - System.nanoTime() / 1000;
  private final Client client;
  private final String input;
  private final String output;
  private final List<Template> templates;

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

  /** The first third of the time warms up, and is left out. */
  String measure(long rate, long seconds) {
    long start = now();
    long end = start + seconds * MICROS;
    CompletableFuture<Long> sent = CompletableFuture.supplyAsync(() -> send(rate, start, end + TAIL));
    long[] sorted = receive(start + seconds * MICROS / 3, end);
    return "\"rate\":" + sent.join() * MICROS / (end + TAIL - start)
        + ",\"matches\":" + sorted.length
        + ",\"p50\":" + sorted[sorted.length / 2] / 1e3
        + ",\"p99\":" + sorted[(int) (sorted.length * 0.99)] / 1e3
        + ",\"max\":" + sorted[sorted.length - 1] / 1e3;
  }

  private long send(long rate, long start, long end) {
    long count = 0;
    try (KafkaProducer<byte[], byte[]> producer = client.producer(5)) {
      for (long now = now(); now < end; now = now()) {
        if (count * MICROS / rate > now - start) {
          LockSupport.parkNanos(500_000);
          continue;
        }
        Template event = templates.get((int) (count++ % templates.size()));
        producer.send(new ProducerRecord<>(input, event.key, Client.bytes("{\"ts\":" + now + event.rest)));
      }
    }
    return count;
  }

  /** Reads until every partition is past the end, so that slow matches are not left out. */
  private long[] receive(long from, long end) {
    LongStream.Builder latencies = LongStream.builder();
    int unfinished = (1 << Client.PARTITIONS) - 1;
    try (KafkaConsumer<byte[], byte[]> consumer = client.reader(output)) {
      while (unfinished != 0) {
        if (now() > end + 60 * MICROS) {
          throw new IllegalStateException("the matches are more than a minute behind");
        }
        for (ConsumerRecord<byte[], byte[]> match : consumer.poll(Duration.ofMillis(100))) {
          long stamp = Matches.read(match.value())[2];
          if (stamp >= end + TAIL / 2) {
            unfinished &= ~(1 << match.partition());
          } else if (stamp >= from && stamp < end) {
            latencies.add(now() - stamp);
          }
        }
      }
    }
    return latencies.build().sorted().toArray();
  }

  private long now() {
    return epochAtZero + System.nanoTime() / 1000;
  }
}
