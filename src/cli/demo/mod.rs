//! `sequela demo`: the service, a simulated city and the console, with nothing to install.

mod broker;
mod city;
mod mirror;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use super::failure::Failure;
use super::instance::{Instance, now};
use super::logging;
use super::run::until_stopped;
use super::settings::Settings;
use super::signals::Signals;
use crate::catalog::{Catalog, Sources};
use crate::event::Rfc3339;
use crate::format::Headers;
use crate::kafka::{AdminLog, Cluster, NewTopics};
use crate::runtime::{Admin, InternalTopics, Outgoing, Purpose, Records};
use crate::server::{Backend, Place, Server, Topics, Weather};
use broker::Broker;
use city::City;
use mirror::Mirror;

const APPLICATION_ID: &str = "sequela-demo";
const TASKS: u32 = 4;
const PARTITIONS: u16 = 2;
const TICK: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Arguments {
    /// Run on this cluster, in topics named `sequela-demo*`, and not on a broker in the process
    #[arg(long, value_name = "LIST")]
    brokers: Option<String>,
    /// Where to serve the console [default: 127.0.0.1:9464, or a free port if that is taken]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let signals = Signals::catch()?;
    let sources = Sources::of_file("city.yaml", city::PATTERNS);
    let catalog = Catalog::build(&sources).into_result()?;
    let mut settings = settings(&arguments)?;
    logging::start(settings.log);
    let server = Server::bind(&settings.http).or_else(|error| {
        if settings.http.listen != crate::server::Settings::default().listen
            || arguments.listen.is_some()
        {
            return Err(error);
        }
        settings.http.listen = "127.0.0.1:0".into();
        Server::bind(&settings.http)
    })?;

    let topics: Vec<_> =
        catalog.streams.values().filter_map(|stream| stream.topic.as_deref()).collect();
    let broker = arguments.brokers.is_none().then(|| own_broker(&settings, &topics)).transpose()?;
    if let Some(broker) = &broker {
        settings.kafka.bootstrap_servers.clone_from(&broker.address);
    }
    let cluster = Arc::new(Cluster::new(&settings.kafka)?);
    let mut writer = AdminLog::new(
        &cluster,
        NewTopics { partitions: Some(PARTITIONS), ..settings.topics },
        true,
    )?;
    topics.iter().try_for_each(|topic| writer.ensure(topic, Purpose::Output).map(drop))?;

    let topics: Arc<dyn Topics> = match broker {
        Some(_) => {
            let dead_letters = settings.dead_letter_topic();
            Arc::new(Mirror::start(cluster, &[&topics[..], &[&dead_letters]].concat())?)
        }
        None => cluster,
    };

    let instance = Instance::start(&settings)?;
    instance.service.offer_files(Ok(sources), now());
    greet(&server, &settings.kafka.bootstrap_servers, broker.is_some());
    let weather = Arc::new(Mutex::new(city::FAIR_WEATHER));
    let backend =
        Backend { city: Some(weather.clone()), topics: topics.clone(), ..instance.backend() };
    let _serving = server.serve(backend)?;

    let over = Arc::new(AtomicBool::new(false));
    // Neither thread is waited for: each may be waiting for a broker that has gone.
    let (simulating, printing) = (over.clone(), over.clone());
    thread::spawn(move || simulate(&mut writer, &weather, &simulating));
    thread::spawn(move || {
        if let Err(error) = print_alerts(&*topics, &printing) {
            tracing::warn!("matches are no longer printed: {error}");
        }
    });
    let outcome = until_stopped(instance, &signals);
    over.store(true, Ordering::Relaxed);
    // The clients that are left would complain of its going.
    std::mem::forget(broker);
    outcome.map(|()| ExitCode::SUCCESS)
}

/// The environment may set the token and the like, but can't lead the demo to a cluster, or into
/// another application, that the command line doesn't name.
fn settings(arguments: &Arguments) -> Result<Settings, Failure> {
    let yaml = format!(
        "{{application_id: {APPLICATION_ID}, tasks: {TASKS}, threads: 1, log: {{level: warn}}}}"
    );
    let sections: &[&str] = match arguments.brokers {
        Some(_) => &["HTTP", "LOG", "KAFKA", "TOPICS"],
        None => &["HTTP", "LOG"],
    };
    let environment = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, _)| {
            sections.iter().any(|section| name.starts_with(&format!("SEQUELA__{section}__")))
        });
    let flags =
        [("KAFKA__BOOTSTRAP_SERVERS", &arguments.brokers), ("HTTP__LISTEN", &arguments.listen)];
    let flags = flags
        .into_iter()
        .filter_map(|(name, value)| Some((format!("SEQUELA__{name}"), value.clone()?)));
    Ok(Settings::parse(&yaml, Path::new(""), environment.chain(flags))?)
}

fn own_broker(settings: &Settings, streams: &[&str]) -> Result<Broker, Failure> {
    let (internal, dead_letters) =
        (InternalTopics::of(APPLICATION_ID), settings.dead_letter_topic());
    let others = [
        (internal.shuffle.as_str(), TASKS),
        (&internal.changelog, TASKS),
        (&internal.catalog, 1),
        (&internal.status, 1),
        (&dead_letters, 1),
    ];
    Broker::start(streams.iter().map(|topic| (*topic, PARTITIONS.into())).chain(others))
}

fn greet(server: &Server, brokers: &str, in_process: bool) {
    let url = format!("http://{}", server.address());
    let durability = if in_process { " (in this process, and not durable)" } else { "" };
    eprintln!(
        "A simulated city reports its power on six streams, and five patterns watch them.\n\n  \
         Console  {url}\n  \
         Kafka    {brokers}{durability}\n\n\
         Change the weather in the console, or drop the wind from another terminal:\n\n  \
         curl -X PUT {url}/api/v1/city -d '{{\"wind\": 0, \"sun\": 80}}'\n\n\
         Matches follow. Ctrl+C stops the demo.\n"
    );
}

fn topic_of(stream: &str) -> String {
    format!("{APPLICATION_ID}.{stream}")
}

fn simulate(writer: &mut AdminLog, weather: &Mutex<Weather>, over: &AtomicBool) {
    let (mut city, mut failing) = (City::new(fastrand::Rng::new()), false);
    while !over.load(Ordering::Relaxed) {
        let (weather, started) =
            (*weather.lock().unwrap_or_else(PoisonError::into_inner), std::time::Instant::now());
        let mut records = Records::default();
        for (meter, reading) in city.tick(weather, now()) {
            let (topic, value) = (&topic_of(meter.stream), reading.to_string());
            let (key, value) = (Some(meter.id.as_bytes()), Some(value.as_bytes()));
            records.push(Outgoing { topic, key, value, ..Outgoing::default() }, []);
        }
        let written = writer.append(&records);
        if let (Err(error), false) = (&written, failing) {
            tracing::warn!("the city's readings are being lost: {error}");
        }
        failing = written.is_err();
        thread::sleep(TICK.saturating_sub(started.elapsed()));
    }
}

/// Reads the matches back from their topic, as any consumer would.
fn print_alerts(topics: &dyn Topics, over: &AtomicBool) -> Result<(), Failure> {
    let topic = topic_of("alerts");
    let ends = (0..).zip(topics.offsets(&topic)?);
    let from: Vec<_> = ends
        .map(|(partition, held)| Place { topic: topic.clone(), partition, offset: held.end })
        .collect();
    let mut reader = topics.read(&from)?;
    while !over.load(Ordering::Relaxed) {
        let Some(record) = reader.next(TICK)? else { continue };
        let time = Rfc3339(record.timestamp.unwrap_or_default()).to_string();
        let pattern = String::from_utf8_lossy(record.last("sequela.pattern").unwrap_or_default());
        let value = String::from_utf8_lossy(record.value.as_deref().unwrap_or_default());
        let line = format!("{}  {pattern:<20}  {value}", time.get(11..23).unwrap_or(&time));
        writeln!(std::io::stdout(), "{}", line.replace(char::is_control, "\u{fffd}"))?;
    }
    Ok(())
}
