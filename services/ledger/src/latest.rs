//! Listing entries newest first. A call looks at a bounded number of rows, so a page may be short and not the last.

use sqlx::{Postgres, QueryBuilder};
use trustmesh_api::ledger::{self, ListedReceipt};
use trustmesh_protocol::{Did, Name, Reason, Timestamp, documents::Verdict};
use trustmesh_runtime::Answer;

use crate::{
    cosignatures::Cosignatures,
    log::Log,
    queries::{self, Reader},
    store,
    summary::MINUTE,
};

/// The most rows that one call looks at, not counting those that it passes over as hidden from its reader.
const LOOK: i64 = 10_000;

/// The index along which rows are read.
#[derive(Clone, Copy)]
enum Along<'a> {
    Log,
    Subject(Did),
    World(&'a Name),
}

/// A walk back from the index `before`, until a page of `size` is full.
#[derive(Clone, Copy, Debug)]
pub struct Walk<'a> {
    pub log: &'a Log,
    pub reader: &'a Reader,
    pub before: u64,
    pub size: usize,
}

#[derive(Debug)]
pub struct DecisionFilter {
    pub agent: Option<Did>,
    pub world: Option<Name>,
    pub verdict: Option<Verdict>,
    pub reason: Option<Reason>,
    pub shadow: Option<bool>,
    pub until: Option<Timestamp>,
}

impl DecisionFilter {
    /// Whether no allow can match.
    fn only_stops(&self) -> bool {
        self.verdict.is_some_and(|it| it != Verdict::Allow) || self.reason.is_some() || self.shadow.is_some()
    }
}

impl Walk<'_> {
    /// One page, and the `before` of the next.
    pub async fn receipts(self, subject: Did) -> Answer<(Vec<ListedReceipt>, Option<u64>)> {
        let query = self.query("entries", Along::Subject(subject), |wanted| {
            wanted.push("category IS NOT NULL");
        });
        let ((entries, next), cosigned) = (self.page(query).await?, Cosignatures::read(self.log).await?);
        let listed = entries.into_iter().map(|entry| ListedReceipt {
            state: queries::receipt_state(self.log, &cosigned, entry.index, entry.logged_at).to_string(),
            entry: Some(entry),
        });
        Ok((listed.collect(), next))
    }

    /// One page, and the `before` of the next.
    pub async fn decisions(mut self, filter: &DecisionFilter) -> Answer<(Vec<ledger::Entry>, Option<u64>)> {
        let until = queries::first_logged_from(self.log, filter.until, 0..self.before).await?;
        self.before = until.unwrap_or(self.before);
        let (table, along) =
            match (filter.only_stops(), self.reader.agent_or_own(filter.agent), &filter.world) {
                (true, agent, _) => ("stops", agent.map_or(Along::Log, Along::Subject)),
                (false, Some(agent), _) => ("entries", Along::Subject(agent)),
                (false, None, Some(world)) => ("entries", Along::World(world)),
                (false, None, None) => {
                    self.before = self.end_of_decisions().await?;
                    ("entries", Along::Log)
                }
            };
        let query = self.query(table, along, |wanted| {
            wanted.push("verdict IS NOT NULL");
            let world = filter.world.as_ref().map(Name::to_string);
            let verdict = filter.verdict.map(|it| it.to_string());
            let reason = filter.reason.map(|it| it.to_string());
            for (column, value) in [("world", world), ("verdict", verdict), ("reason", reason)] {
                if let Some(value) = value {
                    wanted.push(format_args!(" AND {column} = ")).push_bind(value);
                }
            }
            if let Some(shadow) = filter.shadow {
                wanted.push(" AND shadow = ").push_bind(shadow);
            }
        });
        self.page(query).await
    }

    /// Steps back over the minutes in which nothing was decided, however many receipts they hold.
    async fn end_of_decisions(self) -> Answer<u64> {
        let latest = sqlx::query_scalar::<_, i64>(
            "SELECT latest FROM counts
             WHERE period = $1 AND start <= (SELECT logged_at FROM entries WHERE index = $2 - 1)
             ORDER BY start DESC, latest DESC LIMIT 1",
        );
        let latest = latest.bind(MINUTE).bind(self.before as i64).fetch_optional(&self.log.pool).await?;
        Ok(latest.map_or(0, |latest| self.before.min(latest as u64 + 1)))
    }

    /// Selects the rows that are `wanted`, and the row at which looking stopped.
    fn query(
        self,
        table: &'static str,
        along: Along<'_>,
        wanted: impl FnOnce(&mut QueryBuilder<Postgres>),
    ) -> QueryBuilder<Postgres> {
        let (key, order) = match along {
            Along::Log => ("", "ORDER BY index DESC"),
            Along::Subject(_) => ("subject,", "ORDER BY subject DESC, index DESC"),
            Along::World(_) => ("world,", "ORDER BY world DESC, index DESC"),
        };
        // Where looking stopped would give away another's entry, unless every index is a row.
        let dense = table == "entries" && matches!(along, Along::Log);
        let mut query = QueryBuilder::new(format!(
            "SELECT index, wanted, nth FROM (SELECT *, row_number() OVER ({order}) AS nth
             FROM (SELECT {key} index, (("
        ));
        wanted(&mut query);
        if dense {
            self.reader.restrict(&mut query);
        }
        query.push(format_args!(") IS TRUE) AS wanted FROM {table} WHERE "));
        // Given `key = value`, the planner walks the whole log for a value that is common in it, however long ago.
        match along {
            Along::Log => query.push("index < ("),
            Along::Subject(subject) => {
                query.push("subject >= ").push_bind(*subject.as_bytes());
                query.push(" AND (subject, index) < (").push_bind(*subject.as_bytes()).push(", ")
            }
            Along::World(world) => {
                query.push("verdict IS NOT NULL AND world >= ").push_bind(world.to_string());
                query.push(" AND (world, index) < (").push_bind(world.to_string()).push(", ")
            }
        };
        query.push_bind(self.before as i64).push(")");
        if !dense {
            self.reader.restrict(&mut query);
        }
        query.push(format_args!(
            " {order} LIMIT {LOOK}) AS looked) AS numbered WHERE wanted OR nth = {LOOK} {order} LIMIT "
        ));
        query.push_bind(self.size as i64 + 1);
        query
    }

    async fn page(self, mut query: QueryBuilder<Postgres>) -> Answer<(Vec<ledger::Entry>, Option<u64>)> {
        let mut transaction = queries::in_index_order(self.log).await?;
        let rows: Vec<(i64, bool, i64)> = query.build_query_as().fetch_all(&mut *transaction).await?;
        transaction.commit().await?;
        let stopped_at = rows.last().filter(|(.., nth)| *nth == LOOK).map(|(index, ..)| *index as u64);
        let wanted: Vec<_> = rows.iter().filter(|(_, wanted, _)| *wanted).map(|(index, ..)| *index).collect();
        let entries = sqlx::query(
            "SELECT index, logged_at, document FROM entries WHERE index = ANY($1) ORDER BY index DESC",
        );
        let (entries, left_out) = store::page(entries.bind(wanted).fetch(&self.log.pool), self.size).await?;
        Ok((entries, left_out.map(|index| index + 1).or(stopped_at)))
    }
}
