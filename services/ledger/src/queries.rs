//! Listing entries, and who may read them: the subject, the issuer, the world concerned, admins and auditors.

use futures::TryStreamExt;
use sqlx::{Postgres, QueryBuilder};
use trustmesh_api::ledger::{self, ListedReceipt};
use trustmesh_protocol::{
    Did, Logged, Name, Timestamp,
    documents::{ReceiptState, Role, Verdict},
    require,
};
use trustmesh_runtime::Answer;

use crate::{cosignatures::Cosignatures, log::Log, store};

/// What one key may read.
#[derive(Debug)]
pub struct Reader {
    pub key: Did,
    all: bool,
    /// The worlds that it is the key or the operator of.
    worlds: Vec<String>,
    /// Whether it is a service's key or has ever been an issuer's, and so may have signed receipts or decisions.
    signs: bool,
}

impl Reader {
    pub fn new(log: &Log, key: Did) -> Self {
        log.with_directory(|directory| {
            let all = directory.reads_all(&key);
            let run = directory.worlds_run_by(&key).filter(|_| !all && !directory.is_suspended(&key));
            let signs = directory.issuer(&key).is_some() || directory.has_role(&key, Role::Service);
            Self { key, all, signs, worlds: run.map(|world| world.record.slug.to_string()).collect() }
        })
    }

    pub fn may_read(&self, logged: &Logged) -> bool {
        let entry = logged.entry();
        self.all
            || logged.header().issuer == self.key
            || entry.subject() == Some(self.key)
            || entry.world().is_some_and(|world| self.worlds.iter().any(|ours| **world == **ours))
    }

    /// The worlds whose entries it may read; `None` if it may read all.
    pub fn only_worlds(&self) -> Option<&[String]> {
        (!self.all).then_some(&self.worlds)
    }

    /// A key that runs no world can read only its own decisions, and saying so lets the index find them.
    pub fn agent_or_own(&self, agent: Option<Did>) -> Option<Did> {
        agent.or((!self.all && self.worlds.is_empty()).then_some(self.key))
    }

    /// Starts a query for the rows in `range` that [`Reader::may_read`].
    fn select(&self, columns: &'static str, range: std::ops::Range<u64>) -> QueryBuilder<Postgres> {
        let mut query = QueryBuilder::new("SELECT ");
        query.push(columns).push(" FROM entries WHERE index >= ").push_bind(store::position(range.start));
        query.push(" AND index < ").push_bind(store::position(range.end));
        self.restrict(&mut query);
        query
    }

    /// Narrows a condition on receipts or decisions to the rows that [`Reader::may_read`].
    pub fn restrict(&self, query: &mut QueryBuilder<Postgres>) {
        if self.all {
            return;
        }
        query.push(" AND (subject = ").push_bind(*self.key.as_bytes());
        // With no `OR` the index applies, so a key that anyone can make cannot have another's whole record read.
        if self.signs || !self.worlds.is_empty() {
            query.push(" OR issuer = ").push_bind(*self.key.as_bytes());
            query.push(" OR world = ANY(").push_bind(self.worlds.clone()).push(")");
        }
        query.push(")");
    }
}

/// Refuses all but admins and auditors.
pub fn require_reads_all(log: &Log, key: &Did) -> Answer<()> {
    let may = log.with_directory(|directory| directory.reads_all(key));
    require!(may, PermissionDenied, "only admins and auditors read the whole log");
    Ok(())
}

/// Where a page starts, how long it is, and the size of the log that it is of.
#[derive(Clone, Copy, Debug)]
pub struct Page {
    pub start: u64,
    pub size: usize,
    pub log_size: u64,
}

/// Where the receipt at `index` stands.
pub fn receipt_state(log: &Log, cosigned: &Cosignatures, index: u64, logged_at: i64) -> ReceiptState {
    let logged_at = Timestamp::from_millis(logged_at);
    match log.with_directory(|directory| directory.receipt_state(index, logged_at, log.now())) {
        ReceiptState::Finalized => cosigned.state_of_finalized(index),
        state => state,
    }
}

#[derive(Debug)]
pub struct Receipts {
    pub subject: Did,
    pub category: Option<Name>,
    pub state: Option<ReceiptState>,
}

impl Receipts {
    /// One page, where the next starts, and, with the first page, how many there are in all.
    pub async fn list(
        &self,
        log: &Log,
        reader: &Reader,
        page: Page,
    ) -> Answer<(Vec<ListedReceipt>, Option<u64>, u64)> {
        let (mut states, mut next, mut count, mut start) = (Vec::new(), None, 0, page.start);
        let cosigned = Cosignatures::read(log).await?;
        // A state depends on the time, so it is worked out here. Reading in runs keeps a late page from reading them all.
        let run = if page.start == 0 { i64::MAX } else { 4 * page.size as i64 };
        loop {
            let mut query = reader.select("index, logged_at", start..page.log_size);
            query.push(" AND category IS NOT NULL AND subject = ").push_bind(*self.subject.as_bytes());
            if let Some(category) = &self.category {
                query.push(" AND category = ").push_bind(category.to_string());
            }
            let mut rows = query
                .push(" ORDER BY index LIMIT ")
                .push_bind(run)
                .build_query_as::<(i64, i64)>()
                .fetch(&log.pool);
            let mut read = 0;
            while let Some((index, logged_at)) = rows.try_next().await? {
                let (index, state) = (index as u64, receipt_state(log, &cosigned, index as u64, logged_at));
                (read, start) = (read + 1, index + 1);
                if self.state.is_none_or(|wanted| wanted == state) {
                    count += u64::from(page.start == 0);
                    if states.len() < page.size {
                        states.push((index, state))
                    } else {
                        next = next.or(Some(index))
                    }
                }
            }
            if next.is_some() || read < run {
                break;
            }
        }
        let entries =
            store::at(&log.pool, states.iter().map(|(index, _)| *index).collect::<Vec<_>>()).await?;
        let listed = entries
            .into_iter()
            .zip(states)
            .map(|(entry, (_, state))| ListedReceipt { entry: Some(entry), state: state.to_string() });
        Ok((listed.collect(), next, count))
    }
}

#[derive(Debug)]
pub struct Decisions {
    pub agent: Option<Did>,
    pub world: Option<Name>,
    pub verdict: Option<Verdict>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Decisions {
    /// One page, and where the next starts.
    pub async fn list(
        &self,
        log: &Log,
        reader: &Reader,
        page: Page,
    ) -> Answer<(Vec<ledger::Entry>, Option<u64>)> {
        let start =
            first_logged_from(log, self.since, page.start..page.log_size).await?.unwrap_or(page.start);
        let end = first_logged_from(log, self.until, start..page.log_size).await?.unwrap_or(page.log_size);
        let mut query = reader.select("index, logged_at, document", start..end);
        query.push(" AND verdict IS NOT NULL");
        if let Some(agent) = reader.agent_or_own(self.agent) {
            query.push(" AND subject = ").push_bind(*agent.as_bytes());
        }
        if let Some(world) = &self.world {
            query.push(" AND world = ").push_bind(world.to_string());
        }
        if let Some(verdict) = self.verdict {
            query.push(" AND verdict = ").push_bind(verdict.as_str());
        }
        query.push(" ORDER BY index LIMIT ").push_bind(page.size as i64 + 1);
        store::page(query.build().fetch(&log.pool), page.size).await
    }
}

/// The first index in `range` that was logged at or after a time. The log's time never runs backward, so this bisects.
pub async fn first_logged_from(
    log: &Log,
    time: Option<Timestamp>,
    mut range: std::ops::Range<u64>,
) -> Answer<Option<u64>> {
    let Some(time) = time else { return Ok(None) };
    while range.start < range.end {
        let middle = range.start.midpoint(range.end);
        let logged_at = sqlx::query_scalar("SELECT logged_at FROM entries WHERE index = $1")
            .bind(store::position(middle));
        let logged_at: i64 = logged_at.fetch_one(&log.pool).await?;
        range = if logged_at < time.millis() { middle + 1..range.end } else { range.start..middle };
    }
    Ok(Some(range.start))
}
