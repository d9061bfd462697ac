//! The disputes that wait for an admin.

use trustmesh_api::ledger::Dispute;
use trustmesh_protocol::{Timestamp, refusal};
use trustmesh_rules::Directory;
use trustmesh_runtime::Answer;

use crate::{
    log::Log,
    queries::{Page, Reader},
    store,
};

/// A dispute and its receipt come to 6 KiB at most, so this many always fit one answer.
const MAX_PAGE: usize = 500;

/// One page of those that `reader` may read, oldest first, and where the next starts.
pub async fn open(log: &Log, reader: &Reader, page: Page) -> Answer<(Vec<Dispute>, Option<u64>)> {
    let size = page.size.min(MAX_PAGE);
    let query = sqlx::query_as(
        "SELECT index, receipt FROM disputes
         WHERE index >= $1 AND logged_at > $2 AND ($3::bytea IS NULL OR subject = $3) ORDER BY index LIMIT $4",
    );
    let query = query.bind(store::position(page.start)).bind((log.now() - Directory::RULING_WINDOW).millis());
    let only_subject = reader.only_worlds().map(|_| *reader.key.as_bytes());
    let mut rows: Vec<(i64, i64)> =
        query.bind(only_subject).bind(size as i64 + 1).fetch_all(&log.pool).await?;
    let next = rows.get(size).map(|(index, _)| *index as u64);
    rows.truncate(size);

    let indexes: Vec<_> = rows.iter().flat_map(|(index, receipt)| [*index as u64, *receipt as u64]).collect();
    let entries = store::at(&log.pool, indexes).await?;
    let entry = |index: i64| {
        let found = entries.binary_search_by_key(&(index as u64), |entry| entry.index);
        let found = found.map(|position| entries[position].clone());
        found.map_err(|_| refusal!(Internal, "entry {index} is missing from the database; audit the log"))
    };
    let mut disputes = Vec::new();
    for (index, receipt) in rows {
        let dispute = entry(index)?;
        let lapses_at = (Timestamp::from_millis(dispute.logged_at) + Directory::RULING_WINDOW).to_string();
        disputes.push(Dispute { dispute: Some(dispute), receipt: Some(entry(receipt)?), lapses_at });
    }
    Ok((disputes, next))
}
