//! Listing entries, and who may read them: the subject, the issuer, the world concerned, admins and auditors.

use std::ops::Range;

use futures::TryStreamExt;
use sqlx::{Postgres, QueryBuilder, Transaction, postgres::PgArguments, query::Query};
use trustmesh_api::ledger::{self, ListedReceipt};
use trustmesh_protocol::{
    Did, Logged, Name, Timestamp,
    documents::{ReceiptState, Role, Verdict},
    require,
};
use trustmesh_runtime::{Answer, postgres};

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

    /// Narrows a condition to the rows about `subject` that [`Reader::may_read`], for [`in_index_order`].
    fn about(&self, subject: Did, query: &mut QueryBuilder<Postgres>) {
        query.push(" AND subject = ANY(ARRAY[").push_bind(*subject.as_bytes()).push("])");
        if subject == self.key {
            return;
        }
        if self.all || self.signs || !self.worlds.is_empty() {
            self.restrict(query);
        } else {
            query.push(" AND false");
        }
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

/// A transaction in which `key = ANY(…) ORDER BY key, index LIMIT n` reads along an index, and stops at `n`.
///
/// The planner cannot know how soon a page fills, and would rather sort every row of a common key. Given
/// `key = value`, it would walk the whole log for a value that is common in it, however long ago.
pub async fn in_index_order(log: &Log) -> Answer<Transaction<'static, Postgres>> {
    let mut transaction = postgres::begin(&log.pool).await?;
    sqlx::query("SET LOCAL enable_sort = off").execute(&mut *transaction).await?;
    Ok(transaction)
}

/// One page of the entries that a query finds [`in_index_order`], and where the next starts.
pub async fn page_in_index_order(
    log: &Log,
    query: Query<'_, Postgres, PgArguments>,
    size: usize,
) -> Answer<(Vec<ledger::Entry>, Option<u64>)> {
    let mut transaction = in_index_order(log).await?;
    let found = store::page(query.fetch(&mut *transaction), size).await?;
    transaction.commit().await?;
    Ok(found)
}

/// Ends a condition on `entries`: the first `limit` rows in `range`, along an index that starts with `key`.
fn first_along(query: &mut QueryBuilder<Postgres>, key: &str, range: Range<u64>, limit: i64) {
    query.push(" AND index >= ").push_bind(store::position(range.start));
    query.push(" AND index < ").push_bind(store::position(range.end));
    query.push(format_args!(" ORDER BY {key}, index LIMIT ")).push_bind(limit);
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
        let mut transaction = in_index_order(log).await?;
        loop {
            let mut query =
                QueryBuilder::new("SELECT index, logged_at FROM entries WHERE category IS NOT NULL");
            reader.about(self.subject, &mut query);
            if let Some(category) = &self.category {
                query.push(" AND category = ").push_bind(category.to_string());
            }
            first_along(&mut query, "subject", start..page.log_size, run);
            let mut rows = query.build_query_as::<(i64, i64)>().fetch(&mut *transaction);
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
        transaction.commit().await?;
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
        let limit = page.size as i64 + 1;

        // The page is among the first of each run: an agent's decisions, a world's, or those with one verdict.
        let mut query =
            QueryBuilder::new("SELECT index, logged_at, document FROM entries WHERE index = ANY(ARRAY(");
        let agent = self.agent.or((!reader.all).then_some(reader.key));
        if let Some(agent) = agent {
            query
                .push("SELECT index FROM (SELECT index FROM entries WHERE ")
                .push(with_verdict(self.verdict));
            reader.about(agent, &mut query);
            if let Some(world) = &self.world {
                query.push(" AND world = ").push_bind(world.to_string());
            }
            first_along(&mut query, "subject", start..end, limit);
            query.push(") AS run");
        }
        if self.agent.is_none() {
            let (column, keys, condition) = match self.worlds(reader) {
                Some(worlds) => ("world", worlds, with_verdict(self.verdict)),
                None => ("verdict", self.verdicts(), with_verdict(None)),
            };
            query.push(if agent.is_some() { " UNION " } else { "" });
            query.push("SELECT index FROM unnest(").push_bind(keys).push(format_args!(
                ") AS keys (key), LATERAL (SELECT index FROM entries WHERE {condition} AND {column} = ANY(ARRAY[key])"
            ));
            first_along(&mut query, column, start..end, limit);
            query.push(") AS run");
        }
        query.push(" ORDER BY index LIMIT ").push_bind(limit).push(")) ORDER BY index");
        page_in_index_order(log, query.build(), page.size).await
    }

    /// The worlds that are asked for and that `reader` may read whole; `None` for every world.
    fn worlds(&self, reader: &Reader) -> Option<Vec<String>> {
        let Some(world) = &self.world else { return reader.only_worlds().map(<[String]>::to_vec) };
        let world = world.to_string();
        Some(if reader.all || reader.worlds.contains(&world) { vec![world] } else { Vec::new() })
    }

    fn verdicts(&self) -> Vec<String> {
        let all = [Verdict::Allow, Verdict::Deny, Verdict::Pending].into_iter();
        all.filter(|it| self.verdict.is_none_or(|wanted| wanted == *it)).map(|it| it.to_string()).collect()
    }
}

/// Spelt out and not bound, so that the planner can use the partial indexes.
fn with_verdict(verdict: Option<Verdict>) -> String {
    verdict.map_or_else(|| "verdict IS NOT NULL".to_owned(), |verdict| format!("verdict = '{verdict}'"))
}

/// The first index in `range` that was logged at or after a time. The log's time never runs backward, so this bisects.
pub async fn first_logged_from(
    log: &Log,
    time: Option<Timestamp>,
    mut range: Range<u64>,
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
