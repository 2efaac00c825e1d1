package peers;

import java.time.Duration;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * File to matches, in one slot, with heap state and no checkpoints. Matches are only counted.
 *
 * <p>Arguments: WORKLOAD[,WORKLOAD...] FILE WARM_TIME. The clocks start at the first match that ends at or after
 * the event time WARM_TIME, which leaves out the JVM's start and most of its compiling.
 */
public final class FlinkFile {
  private FlinkFile() {}

  public static void main(String[] arguments) throws Exception {
    for (String workload : arguments[0].split(",")) {
      run(workload, new Path(arguments[1]), Long.parseLong(arguments[2]));
    }
  }

  private static void run(String workload, Path input, long warmTime) throws Exception {
    Configuration settings = new Configuration();
    settings.setString("pipeline.object-reuse", "true");
    settings.setString("pipeline.generic-types", "false");
    settings.setString("taskmanager.memory.network.min", "16mb");
    settings.setString("taskmanager.memory.network.max", "16mb");
    settings.setString("rest.bind-address", "127.0.0.1");
    StreamExecutionEnvironment flink = StreamExecutionEnvironment.createLocalEnvironment(1, settings);

    FileSource<String> file =
        FileSource.forRecordStreamFormat(new TextLineInputFormat(), input).build();
    DataStream<Event> events =
        flink
            .fromSource(file, WatermarkStrategy.noWatermarks(), "file")
            .map(line -> new Event(Reading.parse(line)))
            .assignTimestampsAndWatermarks(
                WatermarkStrategy.<Event>forGenerator(context -> new EveryThousand())
                    .withTimestampAssigner((event, previous) -> event.ts()));
    Workloads.matches(workload, events).sinkTo(new Counting(warmTime));
    flink.execute();
  }

  /** Watermarks by the wall clock would let a fast file pile up in the operators' queues. */
  private static final class EveryThousand implements WatermarkGenerator<Event> {
    private int seen;

    @Override
    public void onEvent(Event event, long time, WatermarkOutput output) {
      if (++seen % 1000 == 0) {
        output.emitWatermark(new Watermark(time));
      }
    }

    @Override
    public void onPeriodicEmit(WatermarkOutput output) {}
  }

  private record Counting(long warmTime) implements Sink<long[]> {
    @Override
    public SinkWriter<long[]> createWriter(WriterInitContext context) {
      return new Counter(warmTime);
    }
  }

  private static final class Counter implements SinkWriter<long[]> {
    private final Matches matches = new Matches();
    private final long warmTime;
    private long started;
    private Duration cpuAtStart;

    Counter(long warmTime) {
      this.warmTime = warmTime;
    }

    @Override
    public void write(long[] times, Context context) {
      matches.add(times);
      if (cpuAtStart == null && times[times.length - 1] >= warmTime) {
        cpuAtStart = cpu();
        started = System.nanoTime();
      }
    }

    @Override
    public void flush(boolean endOfInput) {
      if (endOfInput) {
        double seconds = (System.nanoTime() - started) / 1e9;
        double cpu = cpu().minus(cpuAtStart).toNanos() / 1e9;
        System.out.println("{" + matches + ",\"seconds\":" + seconds + ",\"cpu\":" + cpu + "}");
      }
    }

    @Override
    public void close() {}

    private static Duration cpu() {
      return ProcessHandle.current().info().totalCpuDuration().orElseThrow();
    }
  }
}
