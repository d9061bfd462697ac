//! Which connections there is room for.

use std::{net::IpAddr, sync::Arc};

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::metrics;

/// A proxy has one address and so gets half, which is room for 10,000 agents or for all of a guard's calls.
const MAX_CONNECTIONS: usize = 32_768;

/// The slots that are free, and how many each address holds.
#[derive(Debug)]
pub(super) struct Slots(Mutex<(usize, HashMap<IpAddr, usize>)>);

/// One connection's room, which is given back when this is dropped.
#[derive(Debug)]
pub(super) struct Slot {
    slots: Arc<Slots>,
    address: IpAddr,
}

impl Slots {
    /// Half of the process's descriptors are left for its files and for what it dials: Postgres, peers and worlds.
    pub(super) fn new() -> Arc<Self> {
        let files = metrics::file_limit().map_or(usize::MAX, |limit| limit as usize);
        Arc::new(Self(Mutex::new((MAX_CONNECTIONS.min(files / 2), HashMap::default()))))
    }

    /// A slot, while the address holds fewer than are free. So one address gets half, and the next half of the rest.
    pub(super) fn take(self: &Arc<Self>, address: IpAddr) -> Option<Slot> {
        let (free, by_address) = &mut *self.0.lock();
        if by_address.get(&address).copied().unwrap_or_default() >= *free {
            return None;
        }
        *free -= 1;
        *by_address.entry(address).or_default() += 1;
        Some(Slot { slots: self.clone(), address })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let (free, by_address) = &mut *self.slots.0.lock();
        *free += 1;
        if *by_address.entry(self.address).and_modify(|own| *own -= 1).or_default() == 0 {
            by_address.remove(&self.address);
        }
    }
}
