package peers;

import org.apache.flink.api.java.tuple.Tuple4;

/** A tuple, because of Flink's built-in serializers that one is the fastest. */
@SuppressWarnings("unchecked") // About Tuple4.copy(), which is inherited.
public final class Event extends Tuple4<Long, Character, String, Integer> {
  private static final long serialVersionUID = 1;

  public Event() {}

  Event(Reading reading) {
    super(reading.ts(), reading.type(), reading.id(), reading.value());
  }

  long ts() {
    return f0;
  }

  char type() {
    return f1;
  }

  String id() {
    return f2;
  }

  int value() {
    return f3;
  }
}
