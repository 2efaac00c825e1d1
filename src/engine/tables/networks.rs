//! `match: cidr`: the rows by their networks. A lookup probes once for each prefix length in use.

use ahash::AHashMap;
use ipnet::{IpNet, Ipv4Net};
use smallvec::SmallVec;

use crate::event::{Text, Value};
use crate::language::parse_network;

#[derive(Debug, Default)]
pub struct Networks {
    /// IPv4, then IPv6. Each has its prefix lengths from the longest.
    families: [Vec<Level>; 2],
}

/// The networks of one prefix length.
#[derive(Debug)]
struct Level {
    length: u8,
    /// A row for each key that spells the network, with the latest last.
    rows: AHashMap<u128, SmallVec<[(Text, Value); 1]>>,
}

impl Networks {
    /// Adds or replaces a row; None deletes it. The table's decoder has refused other keys.
    pub fn set(&mut self, key: Text, row: Option<Value>) {
        let Some(network) = parse_network(&key).map(unmapped) else { return };
        let ((family, bits), length) = (left_aligned(network), network.prefix_len());
        let levels = &mut self.families[family];
        let place = levels.partition_point(|level| level.length > length);
        if levels.get(place).is_none_or(|level| level.length != length) {
            levels.insert(place, Level { length, rows: AHashMap::new() });
        }
        let (rows, prefix) = (&mut levels[place].rows, prefix(bits, length));
        let spellings = rows.entry(prefix).or_default();
        spellings.retain(|(spelling, _)| *spelling != key);
        spellings.extend(row.map(|row| (key, row)));
        if spellings.is_empty() {
            rows.remove(&prefix);
        }
    }

    pub fn count(&self) -> usize {
        self.families.iter().flatten().map(|level| level.rows.len()).sum()
    }

    pub fn find(&self, address: IpNet) -> Option<&Value> {
        let within = |address| {
            let (family, bits) = left_aligned(address);
            let mut levels = self.families[family].iter();
            levels.find_map(|level| level.rows.get(&prefix(bits, level.length))?.last())
        };
        // A dual-stack server logs an IPv4 client as ::ffff:a.b.c.d.
        let plain = unmapped(address);
        within(plain).or_else(|| (plain != address).then(|| within(address))?).map(|(_, row)| row)
    }
}

/// `::ffff:10.0.0.0/104` as `10.0.0.0/8`.
fn unmapped(network: IpNet) -> IpNet {
    let IpNet::V6(wide) = network else { return network };
    let plain = wide.addr().to_ipv4_mapped().zip(wide.prefix_len().checked_sub(96));
    plain
        .and_then(|(address, length)| Ipv4Net::new(address, length).ok())
        .map_or(network, IpNet::V4)
}

/// The number of the network's family, and its address's bits from the highest.
fn left_aligned(network: IpNet) -> (usize, u128) {
    match network {
        IpNet::V4(network) => (0, u128::from(network.addr().to_bits()) << 96),
        IpNet::V6(network) => (1, network.addr().to_bits()),
    }
}

fn prefix(bits: u128, length: u8) -> u128 {
    bits.checked_shr(128 - u32::from(length)).unwrap_or(0)
}
