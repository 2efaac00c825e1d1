//! Parses each line of a file into a borrowed struct, and prints the seconds that it took.
//! The file is in memory and known to be UTF-8 before the clock starts.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

#[derive(serde::Deserialize)]
struct Event<'a> {
    ts: i64,
    r#type: &'a str,
    id: &'a str,
    value: i64,
}

fn main() -> Result<(), Box<dyn Error>> {
    let text = std::fs::read_to_string(std::env::args().nth(1).ok_or("name a file")?)?;
    let started = Instant::now();
    for line in text.lines() {
        let event: Event = serde_json::from_str(line)?;
        black_box((event.ts, event.r#type, event.id, event.value));
    }
    println!("{}", started.elapsed().as_secs_f64());
    Ok(())
}
