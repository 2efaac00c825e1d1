package peers;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.IterativeCondition;
import org.apache.flink.cep.pattern.conditions.SimpleCondition;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.util.Collector;

/** The workloads of benches/workloads, for Flink. Its windows are exclusive. */
final class Workloads {
  private static final Duration WINDOW = Duration.ofSeconds(10);
  private static final Duration JUST_AFTER = Duration.ofMillis(1);

  private Workloads() {}

  /** A workload's name runs it in FlinkCEP; "joins" is seq3 as two interval joins, and "long" is one. */
  static DataStream<long[]> matches(String workload, DataStream<Event> events) {
    if (workload.equals("joins")) {
      return joins(events);
    }
    if (workload.equals("long")) {
      return byId(events.filter(it -> it.type() == 'A'))
          .intervalJoin(byId(events.filter(it -> it.type() == 'B')))
          .between(JUST_AFTER, Duration.ofDays(30))
          .process(new FarAbove());
    }
    // Events that no step can use are dropped before the shuffle.
    char lastType =
        switch (workload) {
          case "iter3" -> 'A';
          case "seq2", "next", "absence" -> 'B';
          case "seq3", "nseq" -> 'C';
          default -> 'D';
        };
    DataStream<Event> wanted =
        events.filter(it -> it.type() <= lastType && (it.type() != 'D' || it.value() < 10));
    return CEP.pattern(byId(wanted), pattern(workload))
        .select(Workloads::times, PrimitiveArrayTypeInfo.LONG_PRIMITIVE_ARRAY_TYPE_INFO);
  }

  private static Pattern<Event, Event> pattern(String workload) {
    Pattern<Event, Event> a = Pattern.<Event>begin("a").where(is('A'));
    return switch (workload) {
      case "seq2" -> a.followedByAny("b").where(new Above('B', "a")).within(WINDOW);
      case "seq3" -> rising(a, 'B', 'C');
      case "iter3" -> rising(a, 'A', 'A');
      case "next" -> a.followedBy("b").where(is('B')).within(WINDOW);
      case "absence" -> a.notFollowedBy("not").where(is('B')).within(WINDOW);
      case "nseq" ->
          a.notFollowedBy("not").where(is('B')).followedByAny("c").where(is('C')).within(WINDOW);
      case "rare_last" ->
          a.followedByAny("b")
              .where(is('B'))
              .followedByAny("c")
              .where(is('C'))
              .followedByAny("d")
              .where(is('D'))
              .within(WINDOW.multipliedBy(3));
      default -> throw new IllegalArgumentException("no workload is named " + workload);
    };
  }

  private static Pattern<Event, Event> rising(Pattern<Event, Event> a, char second, char third) {
    return a.followedByAny("b")
        .where(new Above(second, "a"))
        .followedByAny("c")
        .where(new Above(third, "b"))
        .within(WINDOW);
  }

  private static SimpleCondition<Event> is(char type) {
    return SimpleCondition.of(event -> event.type() == type);
  }

  private static long[] times(Map<String, List<Event>> match) {
    long[] times = new long[match.size()];
    int at = 0;
    for (List<Event> step : match.values()) {
      times[at++] = step.get(0).ts();
    }
    return times;
  }

  private static KeyedStream<Event, String> byId(DataStream<Event> events) {
    return events.keyBy(Event::id, Types.STRING);
  }

  private static DataStream<long[]> joins(DataStream<Event> events) {
    return byId(events.filter(it -> it.type() == 'A'))
        .intervalJoin(byId(events.filter(it -> it.type() == 'B')))
        .between(JUST_AFTER, WINDOW.minus(JUST_AFTER))
        .process(new FirstJoin())
        .keyBy(pair -> pair.f0, Types.STRING)
        .intervalJoin(byId(events.filter(it -> it.type() == 'C')))
        .between(JUST_AFTER, WINDOW.minus(JUST_AFTER))
        .process(new SecondJoin());
  }

  /** An event of one type whose value is above that of an earlier step. */
  private static final class Above extends IterativeCondition<Event> {
    private static final long serialVersionUID = 1;
    private final char type;
    private final String step;

    Above(char type, String step) {
      this.type = type;
      this.step = step;
    }

    @Override
    public boolean filter(Event event, Context<Event> match) throws Exception {
      return event.type() == type
          && match.getEventsForPattern(step).iterator().next().value() < event.value();
    }
  }

  private static final class FarAbove extends ProcessJoinFunction<Event, Event, long[]> {
    private static final long serialVersionUID = 1;

    @Override
    public void processElement(Event a, Event b, Context context, Collector<long[]> out) {
      if (a.value() + 750 < b.value()) {
        out.collect(new long[] {a.ts(), b.ts()});
      }
    }
  }

  /** Gives the id, both times, and B's value. */
  private static final class FirstJoin
      extends ProcessJoinFunction<Event, Event, Tuple4<String, Long, Long, Integer>> {
    private static final long serialVersionUID = 1;

    @Override
    public void processElement(
        Event a, Event b, Context context, Collector<Tuple4<String, Long, Long, Integer>> out) {
      if (a.value() < b.value()) {
        out.collect(Tuple4.of(a.id(), a.ts(), b.ts(), b.value()));
      }
    }
  }

  private static final class SecondJoin
      extends ProcessJoinFunction<Tuple4<String, Long, Long, Integer>, Event, long[]> {
    private static final long serialVersionUID = 1;

    @Override
    public void processElement(
        Tuple4<String, Long, Long, Integer> pair, Event c, Context context, Collector<long[]> out) {
      if (pair.f3 < c.value() && c.ts() - pair.f1 < WINDOW.toMillis()) {
        out.collect(new long[] {pair.f1, pair.f2, c.ts()});
      }
    }
  }
}
