//! The simulated city: meters on what makes power and on what uses it, under a changing sky.

use serde_json::{Value as Json, json};

use crate::event::{MILLISECOND, Micros};
use crate::server::Weather;

pub const PATTERNS: &str = include_str!("city.yaml");
pub const FAIR_WEATHER: Weather = Weather { wind: 60, sun: 80 };

/// Each meter reports once in this many ticks.
const TICKS_PER_READING: usize = 5;
const DISTRICTS: [&str; 3] = ["harbour", "hills", "old-town"];

#[derive(Clone, Copy)]
enum Kind {
    Turbine,
    Solar,
    Household,
    Office,
    Factory,
    Streetlight,
}

/// Each kind's stream, the prefix of its ids, and how many a district has.
const KINDS: [(Kind, &str, &str, usize); 6] = [
    (Kind::Turbine, "wind_turbines", "turbine", 2),
    (Kind::Solar, "solar_panels", "solar", 2),
    (Kind::Household, "households", "house", 5),
    (Kind::Office, "offices", "office", 4),
    (Kind::Factory, "factories", "factory", 1),
    (Kind::Streetlight, "streetlights", "street", 2),
];

pub struct Meter {
    kind: Kind,
    pub stream: &'static str,
    pub id: String,
    district: &'static str,
}

pub struct City {
    meters: Vec<Meter>,
    /// From 0 to 1. They follow the controls within about a second.
    wind: f64,
    sun: f64,
    ticks: usize,
    random: fastrand::Rng,
}

impl City {
    pub fn new(random: fastrand::Rng) -> Self {
        let meters = KINDS.into_iter().flat_map(|(kind, stream, prefix, each)| {
            let districts = DISTRICTS.into_iter().cycle().take(each * DISTRICTS.len());
            (1..).zip(districts).map(move |(n, district)| Meter {
                kind,
                stream,
                id: format!("{prefix}-{n}"),
                district,
            })
        });
        let (wind, sun) = (share(FAIR_WEATHER.wind), share(FAIR_WEATHER.sun));
        Self { meters: meters.collect(), wind, sun, ticks: 0, random }
    }

    /// The readings of one tenth of a second.
    pub fn tick(&mut self, weather: Weather, now: Micros) -> Vec<(&Meter, Json)> {
        self.wind += (share(weather.wind) - self.wind) / 4.0;
        self.sun += (share(weather.sun) - self.sun) / 4.0;
        self.ticks += 1;
        let Self { wind, sun, ref mut random, .. } = *self;
        let due =
            self.meters.iter().skip(self.ticks % TICKS_PER_READING).step_by(TICKS_PER_READING);
        due.map(|meter| (meter, meter.read(wind, sun, now, random))).collect()
    }
}

impl Meter {
    fn read(&self, wind: f64, sun: f64, now: Micros, random: &mut fastrand::Rng) -> Json {
        let noise = 0.9 + 0.2 * random.f64();
        let wind_speed = 25.0 * wind * noise;
        let kw = match self.kind {
            // Power grows with the cube of the wind, up to what the generator is built for.
            Kind::Turbine => 600.0 * (wind_speed / 17.0).min(1.0).powi(3),
            Kind::Solar => 60.0 * sun * noise,
            Kind::Household if random.f64() < 0.03 => 4.0 * noise,
            Kind::Household => (1.2 - 0.6 * sun) * noise,
            Kind::Office => (35.0 + 28.0 * sun) * noise,
            Kind::Factory => 380.0 * noise,
            Kind::Streetlight if sun < 0.3 => 6.0 * noise,
            Kind::Streetlight => 0.0,
        };
        let tenths = |value: f64| (value * 10.0).round() / 10.0;
        let mut reading = json!({"ts": now / MILLISECOND, "id": self.id, "district": self.district, "kw": tenths(kw)});
        if let Kind::Turbine = self.kind {
            reading["wind_speed"] = json!(tenths(wind_speed));
        }
        reading
    }
}

fn share(percent: u8) -> f64 {
    f64::from(percent) / 100.0
}
