package peers;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** A match is the times of its events. This counts them, with a checksum that ignores order. */
public final class Matches {
  private long count;
  private long checksum;

  /** The driver computes the same sum for sequela's output. */
  public void add(long[] times) {
    long hash = 0;
    for (long time : times) {
      hash = (hash + time) * 0x9E3779B97F4A7C15L;
      hash ^= hash >>> 29;
    }
    count++;
    checksum += hash;
  }

  public long count() {
    return count;
  }

  /** As two members of a JSON object. */
  @Override
  public String toString() {
    return "\"matches\":" + count + ",\"checksum\":" + Long.toUnsignedString(checksum);
  }

  /** The output record of seq3. */
  public static byte[] write(long a, long b, long c) {
    return ("{\"a\":" + a + ",\"b\":" + b + ",\"c\":" + c + "}").getBytes(StandardCharsets.UTF_8);
  }

  public static byte[] write(long a, long b) {
    return ("{\"a\":" + a + ",\"b\":" + b + "}").getBytes(StandardCharsets.UTF_8);
  }

  /** The two or three times in an output record. */
  public static long[] read(byte[] record) {
    long[] times = new long[3];
    int field = 0;
    for (byte character : record) {
      if (character == ',') {
        field++;
      } else if (character >= '0' && character <= '9') {
        times[field] = times[field] * 10 + character - '0';
      }
    }
    return Arrays.copyOf(times, field + 1);
  }
}
