//! The log as the files of c2sp.org/tlog-tiles. Hashes are public; entries and their times are not.

use trustmesh_protocol::{
    require,
    tiles::{self, Kind, TilePath},
};
use trustmesh_runtime::{Answer, Caller};

use crate::{cosignatures::Cosignatures, log::Log, queries, store};

/// The contents of the file at `path`. Entries are served as they are stored, so that an audit sees any damage.
pub async fn read(log: &Log, caller: Caller, path: &str) -> Answer<Vec<u8>> {
    if path == tiles::CHECKPOINT {
        let tree = log.latest_tree().await?;
        return Ok(Cosignatures::read(log).await?.on_checkpoint(log, &tree).into_bytes());
    }
    let tile: TilePath = path.parse()?;
    if !matches!(tile.kind, Kind::Hashes(_)) {
        queries::require_reads_all(log, &caller.key()?)?;
    }
    let mut tree = log.tree();
    if !tile.is_in(tree.size()) {
        tree = log.latest_tree().await?;
    }
    require!(tile.is_in(tree.size()), NotFound, "a log of {} entries has no {tile}", tree.size());
    Ok(match tile.kind {
        Kind::Hashes(level) => {
            let stored = log.tiles_of(&tree, (level == 0).then_some(tile.items().start)).await?;
            tree.tile(level, tile.items(), &stored)
        }
        Kind::Entries => {
            tiles::bundle(store::at(&log.pool, tile.items()).await?.iter().map(|entry| &entry.document[..]))
        }
        Kind::Times => {
            let times = "SELECT logged_at FROM entries WHERE index >= $1 AND index < $2 ORDER BY index";
            let times = sqlx::query_scalar(times)
                .bind(store::position(tile.items().start))
                .bind(store::position(tile.items().end));
            times.fetch_all(&log.pool).await?.into_iter().flat_map(i64::to_be_bytes).collect()
        }
    })
}
