//! A broker and the instances that run on it, stepped in virtual time.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::sync::{Arc, Mutex, mpsc};

use super::broker::{Broker, Stored};
use super::client::Client;
use crate::catalog::Sources;
use crate::event::{MILLISECOND, Micros, SECOND, StoredFormat, Value};
use crate::format::{NoRegistry, Schemas};
use crate::runtime::{Change, Config, Controller, Fault, Next, Outgoing, Refusal, Service, Worker};

pub const TICK: Micros = 50 * MILLISECOND;
/// 2027-01-15T08:00:00Z
pub const START: Micros = 1_800_000_000 * SECOND;

/// Its rows, or why it can't be read.
type TableFile = Result<Vec<(Value, Value)>, String>;

pub struct World {
    broker: Rc<RefCell<Broker>>,
    pub now: Micros,
    /// What new instances are given.
    pub config: Config,
    pub exactly_once: bool,
    /// How many steps a worker gets through in a tick, so that much work takes time.
    pub steps_a_tick: Option<usize>,
    pub schemas: Arc<dyn Schemas>,
    /// The rows of every table that is in a file.
    pub table_file: Arc<Mutex<TableFile>>,
    /// None for one that has ended.
    pub instances: Vec<Option<Instance>>,
    pub faults: Vec<Fault>,
    pub printed: Vec<u8>,
}

pub struct Instance {
    pub service: Service,
    controller: (Controller<Client>, Client),
    workers: Vec<(Worker<Client>, Client)>,
    frozen_until: Micros,
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self {
            broker: Rc::new(RefCell::new(Broker::new(seed, START))),
            now: START,
            config: Config { tasks: 3, ..Config::new("app", "") },
            exactly_once: true,
            steps_a_tick: None,
            schemas: Arc::new(NoRegistry),
            table_file: Arc::new(Mutex::new(Ok(Vec::new()))),
            instances: Vec::new(),
            faults: Vec::new(),
            printed: Vec::new(),
        }
    }

    pub fn broker(&self) -> RefMut<'_, Broker> {
        self.broker.borrow_mut()
    }

    pub fn service(&self, instance: usize) -> &Service {
        &self.instances[instance].as_ref().expect("the instance has ended").service
    }

    /// The stored format that the instance writes.
    pub fn format(&self, instance: usize) -> StoredFormat {
        self.service(instance).deployment().map_or(StoredFormat::V1, |it| it.format)
    }

    /// Starts an instance whose one pattern file was written just now.
    pub fn start(&mut self, yaml: &str) -> usize {
        self.start_with(yaml, self.now)
    }

    pub fn start_with(&mut self, yaml: &str, modified: Micros) -> usize {
        let number = self.instances.len();
        let config =
            Config { instance: format!("instance-{number}").into(), ..self.config.clone() };
        let service = Service::new(config, self.schemas.clone(), self.now);
        service.offer_files(Ok(Sources::of_file("patterns.yaml", yaml)), modified);
        let (admin, file) = (Client::new(&self.broker, false), self.table_file.clone());
        let read_table = Box::new(move |_: &_, _| file.lock().unwrap().clone().map(Some));
        let instance =
            Controller::new(service.clone(), admin.clone(), read_table).map(|controller| {
                let worker = |index| {
                    let client = Client::new(&self.broker, self.exactly_once);
                    client.background.borrow_mut().membership.client_id =
                        service.config().member_name(index);
                    (Worker::new(service.clone(), index, client.clone()), client)
                };
                let workers = (0..self.config.workers).map(worker).collect();
                Instance {
                    service: service.clone(),
                    controller: (controller, admin),
                    workers,
                    frozen_until: 0,
                }
            });
        self.instances.push(instance.map_err(|why| self.faults.push(Fault(why.to_string()))).ok());
        number
    }

    pub fn most_questions(&self, instance: usize) -> usize {
        let workers = self.instances[instance].iter().flat_map(|it| &it.workers);
        workers.map(|(_, client)| client.background.borrow().most_questions).max().unwrap_or(0)
    }

    pub fn kill(&mut self, instance: usize) {
        self.instances[instance] = None;
    }

    /// Stops it for `length`. For a while after that it doesn't know what it has missed.
    pub fn freeze(&mut self, instance: usize, length: Micros, deaf: Micros) {
        if let Some(instance) = &mut self.instances[instance] {
            instance.frozen_until = self.now + length;
            for (_, client) in &instance.workers {
                client.background.borrow_mut().deaf_until = self.now + length + deaf;
            }
        }
    }

    pub fn tick(&mut self) {
        self.now += TICK;
        self.broker().tick(self.now);
        for slot in &mut self.instances {
            let Some(instance) = slot.as_mut().filter(|it| it.frozen_until <= self.now) else {
                continue;
            };
            match instance.tick(self.now, self.steps_a_tick, &self.broker, &mut self.printed) {
                Ok(Next::Step) => {}
                Ok(Next::Done) => *slot = None,
                Err(fault) => {
                    self.faults.push(fault);
                    *slot = None;
                }
            }
        }
    }

    pub fn run_for(&mut self, length: Micros) {
        (0..length / TICK).for_each(|_| self.tick());
    }

    pub fn request(&self, instance: usize, change: Change) -> mpsc::Receiver<Result<u64, Refusal>> {
        self.service(instance).request(change, None)
    }

    pub fn produce(&self, topic: &str, partition: i32, value: &str) {
        let (partition, value) = (Some(partition), Some(value.as_bytes()));
        self.broker().append(Outgoing { topic, partition, value, ..Outgoing::default() }, [], None);
    }

    pub fn records(&self, topic: &str) -> Vec<Rc<Stored>> {
        self.broker().committed(topic)
    }

    /// The committed values, sorted.
    pub fn values(&self, topic: &str) -> Vec<String> {
        let text =
            |record: &Rc<Stored>| String::from_utf8_lossy(record.value.as_ref().unwrap()).into();
        let mut values: Vec<_> = self.records(topic).iter().map(text).collect();
        values.sort();
        values
    }
}

impl Instance {
    fn tick(
        &mut self,
        now: Micros,
        steps: Option<usize>,
        broker: &RefCell<Broker>,
        printed: &mut Vec<u8>,
    ) -> Result<Next, Fault> {
        let (controller, admin) = &mut self.controller;
        let next = until_it_waits(admin, None, broker, || controller.step(now))?;
        let mut running = Vec::new();
        for (mut worker, client) in self.workers.drain(..) {
            client.tick();
            let next = until_it_waits(&client, steps, broker, || worker.step(now))?;
            printed.extend(worker.take_printed());
            match next {
                Next::Step => running.push((worker, client)),
                Next::Done => {
                    let broker = &mut *broker.borrow_mut();
                    broker.group.leave(&client.background.borrow().membership, &mut broker.random);
                }
            }
        }
        self.workers = running;
        Ok(next)
    }
}

fn until_it_waits(
    client: &Client,
    most: Option<usize>,
    broker: &RefCell<Broker>,
    mut step: impl FnMut() -> Result<Next, Fault>,
) -> Result<Next, Fault> {
    for count in 1..10_000 {
        client.background.borrow_mut().waited = false;
        let next = step()?;
        if next == Next::Done
            || Some(count) == most
            || client.background.borrow().waited
            || broker.borrow_mut().mishap(4)
        {
            return Ok(next);
        }
    }
    panic!("it spins, and never waits");
}
