//! The log's tables: the one write, and the reads that are by position or by key.

use std::{ops::Range, sync::Arc, time::Duration};

use bytes::BufMut;
use foldhash::HashMap;
use futures::{Stream, TryStreamExt};
use sqlx::{Connection, PgConnection, PgPool, Postgres, Row, pool::PoolConnection, postgres::PgRow};
use trustmesh_api::ledger;
use trustmesh_protocol::{Entry, Logged, Topic, limits, merkle::Hash, refusal};
use trustmesh_runtime::{Answer, postgres::Warm};

use crate::tree::{Tile, Tree};

/// How long the sequencer waits for one step. Without it, a server that went silent would stall the log for good.
const PATIENCE: Duration = Duration::from_secs(10);
/// A writer that vanishes in mid-commit leaves the head locked, so Postgres is told to give up on it.
const BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5s'";

/// How a commit ended, short of an outage.
#[derive(Debug, PartialEq, Eq)]
pub enum Commit {
    Done,
    /// The log is not as the writer took it to be: it has moved on, or it holds one of the entries already.
    Outdated,
}

/// Moves the log from `before` to `after`, all or nothing, and only if it is still at `before`.
pub async fn commit(
    writer: &Warm,
    before: &Tree,
    after: &Tree,
    entries: &[Logged],
    tiles: &[(u64, Tile)],
) -> Answer<Commit> {
    let mut connection = writer.take().await?;
    let commit = in_time(write(&mut connection, before, after, entries, tiles)).await;
    if let Ok(Commit::Done) = commit {
        writer.keep(connection);
        return commit;
    }
    release(connection, commit)
}

/// Fails a step of the sequencer that gets no answer.
pub async fn in_time<T>(step: impl Future<Output = Answer<T>>) -> Answer<T> {
    tokio::time::timeout(PATIENCE, step).await.map_err(|_| {
        tracing::warn!("the database has not answered for {PATIENCE:?}");
        refusal!(Unavailable, "the database does not answer; try again")
    })?
}

/// After a failure the connection may be silent or inside a transaction, so it never goes back to the pool.
fn release<T>(connection: PoolConnection<Postgres>, answer: Answer<T>) -> Answer<T> {
    answer.inspect_err(|_| drop(connection.detach()))
}

async fn write(
    connection: &mut PgConnection,
    before: &Tree,
    after: &Tree,
    entries: &[Logged],
    tiles: &[(u64, Tile)],
) -> Answer<Commit> {
    let mut transaction = connection.begin_with(BEGIN).await?;
    let move_head = "WITH moved AS (UPDATE head SET size = $3, root = $4 WHERE size = $1 AND root = $2 RETURNING 1),
        stored AS (INSERT INTO tiles SELECT tile.* FROM moved, unnest($5::bigint[], $6::bytea[], $7::bytea[]) AS tile)
        SELECT FROM moved";
    let moved = sqlx::query(move_head)
        .bind(before.size() as i64)
        .bind(before.root().0)
        .bind(after.size() as i64)
        .bind(after.root().0)
        .bind(tiles.iter().map(|(number, _)| *number as i64).collect::<Vec<_>>())
        .bind(tiles.iter().map(|(_, tile)| tile.root().0).collect::<Vec<_>>())
        .bind(
            tiles
                .iter()
                .map(|(_, tile)| tile.level(0).iter().flat_map(|leaf| leaf.0).collect())
                .collect::<Vec<Vec<u8>>>(),
        );
    if moved.fetch_optional(&mut *transaction).await?.is_none() {
        return Ok(Commit::Outdated);
    }
    let mut copy = transaction.copy_in_raw("COPY entries FROM STDIN (FORMAT binary)").await?;
    copy.send(rows(entries)).await?;
    match copy.finish().await {
        Err(sqlx::Error::Database(error)) if error.constraint() == Some("logged_once") => {
            return Ok(Commit::Outdated);
        }
        copied => copied?,
    };
    transaction.commit().await?;
    Ok(Commit::Done)
}

/// The entries in the binary format of `COPY`, with the columns in the table's order.
fn rows(entries: &[Logged]) -> Vec<u8> {
    let mut out =
        Vec::with_capacity(entries.iter().map(|logged| logged.document().bytes().len() + 200).sum());
    out.put_slice(b"PGCOPY\n\xff\r\n\0");
    out.put_u64(0);
    for logged in entries {
        let (document, entry) = (logged.document(), logged.entry());
        let (index, at, topic) = (
            logged.index.to_be_bytes(),
            logged.at.millis().to_be_bytes(),
            (entry.topic() as i16).to_be_bytes(),
        );
        let (key, subject) = (document.unique_key(), entry.subject());
        let columns: [Option<&[u8]>; 10] = [
            Some(&index),
            Some(&at),
            Some(&topic),
            Some(&key),
            Some(logged.header().issuer.as_bytes()),
            subject.as_ref().map(|subject| &subject.as_bytes()[..]),
            entry.world().map(|world| world.as_bytes()),
            if let Entry::Receipt(receipt) = entry { Some(receipt.category.as_bytes()) } else { None },
            if let Entry::Decision(decision) = entry {
                Some(decision.verdict.as_str().as_bytes())
            } else {
                None
            },
            Some(document.bytes()),
        ];
        out.put_i16(columns.len() as i16);
        for column in columns {
            out.put_i32(column.map_or(-1, |bytes| bytes.len() as i32));
            out.put_slice(column.unwrap_or_default());
        }
    }
    out.put_i16(-1);
    out
}

/// The size and root that the database holds.
pub async fn head(pool: &PgPool) -> Answer<(u64, Hash)> {
    let (mut connection, query) = (pool.acquire().await?, sqlx::query_as("SELECT size, root FROM head"));
    let head = in_time(async { Ok(query.fetch_one(&mut *connection).await?) }).await;
    let (size, root): (i64, [u8; 32]) = release(connection, head)?;
    Ok((size as u64, Hash(root)))
}

/// The roots of the first `count` tiles.
pub async fn tile_roots(pool: &PgPool, count: u64) -> Answer<Vec<Hash>> {
    let roots =
        sqlx::query_scalar("SELECT root FROM tiles WHERE number < $1 ORDER BY number").bind(count as i64);
    Ok(roots.fetch_all(pool).await?.into_iter().map(Hash).collect())
}

/// The full tiles of leaves with these numbers.
pub async fn tiles(pool: &PgPool, numbers: Vec<i64>) -> Answer<HashMap<u64, Tile>> {
    let mut tiles = HashMap::default();
    if numbers.is_empty() {
        return Ok(tiles);
    }
    let mut rows =
        sqlx::query_as::<_, (i64, Vec<u8>)>("SELECT number, leaves FROM tiles WHERE number = ANY($1)")
            .bind(&numbers)
            .fetch(pool);
    while let Some((number, leaves)) = rows.try_next().await? {
        tiles.insert(number as u64, Arc::new(leaves.as_chunks().0.iter().copied().map(Hash).collect()));
    }
    let whole = |number: &i64| {
        tiles.get(&(*number as u64)).is_some_and(|tile: &Tile| tile.size() == crate::tree::WIDTH)
    };
    trustmesh_protocol::require!(
        numbers.iter().all(whole),
        Internal,
        "a tile is missing from the database; audit the log"
    );
    Ok(tiles)
}

/// One page of the entries in `range` that are in `last_topic` or one before it, and the index that it ends at.
pub async fn read(pool: &PgPool, range: Range<u64>, last_topic: Topic) -> Answer<(Vec<ledger::Entry>, u64)> {
    let query = sqlx::query(match last_topic {
        // Spelt out, so that the planner can use the partial index.
        Topic::Directory => {
            "SELECT index, logged_at, document FROM entries WHERE index >= $1 AND index < $2 AND topic = 1 AND topic <= $3
             ORDER BY index LIMIT 1001"
        }
        _ => "SELECT index, logged_at, document FROM entries WHERE index >= $1 AND index < $2 AND topic <= $3 ORDER BY index LIMIT 1001",
    });
    let rows =
        query.bind(position(range.start)).bind(position(range.end)).bind(last_topic as i16).fetch(pool);
    let (entries, next) = page(rows, limits::BATCH_ITEMS).await?;
    Ok((entries, next.unwrap_or(range.end)))
}

/// The entries at these indexes, in log order.
pub async fn at(pool: &PgPool, indexes: impl IntoIterator<Item = u64>) -> Answer<Vec<ledger::Entry>> {
    let indexes: Vec<_> = indexes.into_iter().map(position).collect();
    if indexes.is_empty() {
        return Ok(Vec::new());
    }
    let query =
        sqlx::query("SELECT index, logged_at, document FROM entries WHERE index = ANY($1) ORDER BY index");
    Ok(query.bind(indexes).try_map(|row| entry(&row)).fetch_all(pool).await?)
}

/// The entries with these unique keys, in log order.
pub async fn find(pool: &PgPool, keys: &[[u8; 16]]) -> Answer<Vec<([u8; 16], ledger::Entry)>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query(
        "SELECT index, logged_at, document, unique_key FROM entries WHERE unique_key = ANY($1) ORDER BY index",
    );
    Ok(query.bind(keys).try_map(|row: PgRow| Ok((row.try_get(3)?, entry(&row)?))).fetch_all(pool).await?)
}

/// As many of the rows as fit a page, and the index of the first that does not.
pub async fn page(
    mut rows: impl Stream<Item = sqlx::Result<PgRow>> + Unpin,
    most: usize,
) -> Answer<(Vec<ledger::Entry>, Option<u64>)> {
    let (mut entries, mut bytes) = (Vec::new(), 0);
    while let Some(row) = rows.try_next().await? {
        let entry = entry(&row)?;
        bytes += entry.document.len();
        if entries.len() == most || bytes > limits::BATCH_BYTES {
            return Ok((entries, Some(entry.index)));
        }
        entries.push(entry);
    }
    Ok((entries, None))
}

/// A row that starts with `index, logged_at, document`.
pub fn entry(row: &PgRow) -> sqlx::Result<ledger::Entry> {
    let (index, document): (i64, Vec<u8>) = (row.try_get(0)?, row.try_get(2)?);
    Ok(ledger::Entry { index: index as u64, logged_at: row.try_get(1)?, document: document.into() })
}

/// An index as Postgres holds it. One that is too large stays past the end.
pub fn position(index: u64) -> i64 {
    index.try_into().unwrap_or(i64::MAX)
}
