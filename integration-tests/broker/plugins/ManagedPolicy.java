package plugins;

import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses what managed clusters are documented to refuse, all at once. */
public final class ManagedPolicy implements CreateTopicPolicy {
  private static final long WEEK_MS = 604_800_000L;

  @Override
  public void validate(RequestMetadata topic) {
    Map<String, String> settings = topic.configs();
    long retention = Long.parseLong(settings.getOrDefault("retention.ms", "1"));
    refuseIf(retention < 0 || retention > WEEK_MS, "retention.ms is capped at a week");
    refuseIf(settings.containsKey("delete.retention.ms"), "delete.retention.ms is not supported");
    long segment = Long.parseLong(settings.getOrDefault("segment.ms", "600000"));
    refuseIf(segment < 600_000, "segment.ms is at least ten minutes");
    Short replicas = topic.replicationFactor();
    refuseIf(replicas != null && replicas % 2 == 0, "the replication factor must be odd");
    boolean compacts = "compact".equals(settings.get("cleanup.policy"));
    refuseIf(compacts && topic.topic().startsWith("basic"), "this plan has no compaction");
  }

  private static void refuseIf(boolean broken, String rule) {
    if (broken) {
      throw new PolicyViolationException(rule);
    }
  }

  @Override
  public void configure(Map<String, ?> settings) {}

  @Override
  public void close() {}
}
