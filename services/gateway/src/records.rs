//! Binding records from the registry, through a bounded cache that the registry's changes clear.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use moka::sync::Cache;
use trustmesh_api::registry::{
    GetWorldRequest, ListRecordsRequest, WatchWorldsRequest, registry_service_client::RegistryServiceClient,
    watch_service_client::WatchServiceClient,
};
use trustmesh_protocol::{Name, Signed, documents::WorldRecord, refusal};
use trustmesh_runtime::{Answer, Link, Process};

const CACHED_WORLDS: u64 = 20_000;
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

/// What the registry said of a world.
#[derive(Debug)]
pub struct Record {
    pub bound: WorldRecord,
    pub approved: bool,
    /// The size of the log that it said so of.
    log_size: u64,
}

#[derive(Debug)]
pub struct Records {
    registry: Option<Link>,
    cache: Cache<Name, Arc<Record>>,
    /// The index of the last change to any world. What was read from a log that lacks it is out of date.
    changed: AtomicU64,
    /// The last change that the stored announcements have been held against.
    pub swept: AtomicU64,
}

impl Records {
    pub fn start(process: &mut Process, registry: Option<Link>) -> Arc<Self> {
        let records = Arc::new(Self {
            registry: registry.clone(),
            cache: Cache::new(CACHED_WORLDS),
            changed: AtomicU64::new(0),
            swept: AtomicU64::new(0),
        });
        if let Some(registry) = registry {
            process.spawn(records.clone().watch(WatchServiceClient::new(registry)));
        }
        records
    }

    /// The index of the last change to any world.
    pub fn changed(&self) -> u64 {
        self.changed.load(Ordering::Relaxed)
    }

    /// The cached record, if it is approved and `accept`able; else the registry's, since the cache may be a moment behind.
    pub async fn get(
        &self,
        world: &Name,
        min_log_size: u64,
        accept: impl Fn(&Record) -> bool,
    ) -> Answer<Arc<Record>> {
        if let Some(cached) =
            self.cache.get(world).filter(|it| it.log_size > self.changed() && it.approved && accept(it))
        {
            return Ok(cached);
        }
        let request = GetWorldRequest { world: world.to_string(), min_log_size };
        let answer = self.registry()?.get_world(request).await?.into_inner();
        let found = answer.world.unwrap_or_default();
        let (_, bound) = Signed::<WorldRecord>::parse(&found.record)?.into_parts();
        let record = Arc::new(Record { bound, approved: found.approved, log_size: answer.log_size });
        self.cache.insert(world.clone(), record.clone());
        Ok(record)
    }

    /// Every current record, from a log of at least this size.
    pub async fn all(&self, min_log_size: u64) -> Answer<Vec<WorldRecord>> {
        let (mut records, mut next) = (Vec::new(), Some(String::new()));
        while let Some(after) = next {
            let request = ListRecordsRequest { after, min_log_size, ..Default::default() };
            let page = self.registry()?.list_records(request).await?.into_inner();
            for world in page.worlds {
                records.push(Signed::<WorldRecord>::parse(&world.record)?.into_parts().1);
            }
            next = page.next;
        }
        Ok(records)
    }

    fn registry(&self) -> Answer<RegistryServiceClient<Link>> {
        let link = self.registry.clone();
        Ok(RegistryServiceClient::new(
            link.ok_or_else(|| refusal!(Unavailable, "this gateway has no registry under [peers]"))?,
        ))
    }

    async fn watch(self: Arc<Self>, mut registry: WatchServiceClient<Link>) -> anyhow::Result<()> {
        loop {
            if let Ok(changes) = registry.watch_worlds(WatchWorldsRequest {}).await {
                let mut changes = changes.into_inner();
                while let Ok(Some(change)) = changes.message().await {
                    self.changed.store(change.changed, Ordering::Relaxed);
                }
            }
            // Changes may now be missed, so nothing is taken on the cache's word until the registry is back.
            self.cache.invalidate_all();
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }
}
