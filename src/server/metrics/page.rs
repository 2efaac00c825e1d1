//! Builds Prometheus's metric families from figures that were counted elsewhere.

use prometheus::proto::{self, LabelPair, Metric, MetricFamily, MetricType};

use crate::runtime::Histogram;

pub type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
pub struct Page {
    /// Those without a series too.
    pub families: Vec<MetricFamily>,
}

impl Page {
    pub fn counter(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels, u64)>,
    ) {
        let metrics = series.into_iter().map(|(labels, value)| {
            let (mut metric, mut counter) = (labelled(labels), proto::Counter::default());
            counter.set_value(value as f64);
            metric.set_counter(counter);
            metric
        });
        self.add(name, help, MetricType::COUNTER, metrics.collect());
    }

    pub fn gauge(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels, f64)>,
    ) {
        let metrics = series.into_iter().map(|(labels, value)| {
            let (mut metric, mut gauge) = (labelled(labels), proto::Gauge::default());
            gauge.set_value(value);
            metric.set_gauge(gauge);
            metric
        });
        self.add(name, help, MetricType::GAUGE, metrics.collect());
    }

    pub fn histogram(&mut self, name: &str, help: &str, counts: &Histogram) {
        let mut below = 0;
        let buckets = Histogram::BOUNDS_MS.iter().zip(counts.buckets).map(|(bound, count)| {
            below += count;
            let mut bucket = proto::Bucket::default();
            bucket.set_upper_bound(*bound as f64 / 1000.0);
            bucket.set_cumulative_count(below);
            bucket
        });
        let (mut metric, mut histogram) = (Metric::default(), proto::Histogram::default());
        histogram.set_bucket(buckets.collect());
        histogram.set_sample_count(counts.count());
        histogram.set_sample_sum(counts.sum_seconds);
        metric.set_histogram(histogram);
        self.add(name, help, MetricType::HISTOGRAM, vec![metric]);
    }

    fn add(&mut self, name: &str, help: &str, kind: MetricType, metrics: Vec<Metric>) {
        let mut family = MetricFamily::default();
        family.set_name(format!("sequela_{name}"));
        family.set_help(help.into());
        family.set_field_type(kind);
        family.set_metric(metrics);
        self.families.push(family);
    }

    /// In the text format, with the standard `process_` metrics where the system has them.
    pub fn render(mut self) -> prometheus::Result<String> {
        #[cfg(target_os = "linux")]
        self.families.extend(prometheus::core::Collector::collect(
            &prometheus::process_collector::ProcessCollector::for_self(),
        ));
        self.families.retain(|family| !family.get_metric().is_empty());
        prometheus::TextEncoder::new().encode_to_string(&self.families)
    }
}

/// The one series of a metric without labels.
pub fn lone<T>(value: T) -> [(Labels, T); 1] {
    [(Vec::new(), value)]
}

fn labelled(labels: Labels) -> Metric {
    let pairs = labels.into_iter().map(|(name, value)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.into());
        pair.set_value(value);
        pair
    });
    Metric::from_label(pairs.collect())
}
