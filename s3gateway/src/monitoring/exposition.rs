//! A page of metrics: families of values that were read a moment ago, for `prometheus_client` to spell.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

pub type Labels = Vec<(&'static str, String)>;

#[derive(Debug)]
pub enum Value {
    Gauge(u64),
    Counter(u64),
    Seconds(f64),
    /// Each bucket has its upper bound, and the count of those above the bound before.
    Histogram {
        sum: f64,
        buckets: Vec<(f64, u64)>,
    },
}

impl From<bool> for Value {
    fn from(holds: bool) -> Self {
        Self::Gauge(holds.into())
    }
}

#[derive(Debug)]
struct Family {
    name: &'static str,
    help: &'static str,
    series: Vec<(Labels, Value)>,
}

#[derive(Debug, Default)]
pub struct Page(Vec<Family>);

impl Page {
    /// A counter's name is given without its `_total`.
    pub fn family(&mut self, name: &'static str, help: &'static str, series: impl Iterator<Item = (Labels, Value)>) {
        self.0.push(Family { name, help, series: series.collect() });
    }

    pub fn single(&mut self, name: &'static str, help: &'static str, value: Value) {
        self.family(name, help, [(Labels::new(), value)].into_iter());
    }

    pub fn encode(self) -> Result<String, fmt::Error> {
        let (mut registry, mut page) = (Registry::default(), String::new());
        registry.register_collector(Box::new(self));
        prometheus_text::encode(&mut page, &registry).map(|()| page)
    }
}

impl Collector for Page {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for Family { name, help, series } in &self.0 {
            let kind = match series.first() {
                None => continue,
                Some((_, Value::Gauge(_))) => MetricType::Gauge,
                Some((_, Value::Counter(_) | Value::Seconds(_))) => MetricType::Counter,
                Some((_, Value::Histogram { .. })) => MetricType::Histogram,
            };
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for (labels, value) in series {
                match labels.is_empty() {
                    true => value.encode(&mut family)?,
                    false => value.encode(&mut family.encode_family(labels)?)?,
                }
            }
        }
        Ok(())
    }
}

impl Value {
    fn encode(&self, encoder: &mut MetricEncoder) -> fmt::Result {
        match self {
            Self::Gauge(value) => encoder.encode_gauge(value),
            Self::Counter(count) => encoder.encode_counter::<NoLabelSet, _, u64>(count, None),
            Self::Seconds(seconds) => encoder.encode_counter::<NoLabelSet, _, u64>(seconds, None),
            Self::Histogram { sum, buckets } => {
                let count = buckets.iter().map(|(_, count)| count).sum();
                encoder.encode_histogram::<NoLabelSet>(*sum, count, buckets, None)
            }
        }
    }
}
