//! The ledger's part of a disclosure: which receipts feed an agent's reputation, and its word that those are all.

use std::cmp::Reverse;

use trustmesh_api::ledger::{GetEvidenceResponse, ProvenReceipt};
use trustmesh_protocol::{Did, Entry, Signed, disclosure::Statement, limits, merkle};
use trustmesh_rules::scores::Feeding;
use trustmesh_runtime::Answer;

use crate::{history, log::Log, queries::Page, store, tree::Tree};

pub async fn gather(log: &Log, tree: &Tree, subject: Did) -> Answer<GetEvidenceResponse> {
    let indexes = choose(log, tree, &subject).await?;
    let entries = store::at(&log.pool, indexes.clone()).await?;
    let leaves: Vec<_> = entries.iter().map(|entry| merkle::leaf_hash(&entry.document)).collect();
    let statement =
        Signed::sign_passing(&log.key, log.now(), Statement::over(subject, tree.size(), &leaves))?;
    let receipts =
        entries.into_iter().zip(log.prove(tree, &indexes).await?).map(|(entry, proof)| ProvenReceipt {
            entry: Some(entry),
            hashes: proof.hashes.iter().map(|hash| hash.0.to_vec().into()).collect(),
        });
    Ok(GetEvidenceResponse {
        receipts: receipts.collect(),
        checkpoint: log.checkpoint(tree),
        statement: statement.bytes().clone(),
        log_size: tree.size(),
    })
}

/// Past the limit, the negative receipts come first and then the newest, so that no volume of good ones pushes
/// out a bad one.
async fn choose(log: &Log, tree: &Tree, subject: &Did) -> Answer<Vec<u64>> {
    let (mut feeding, mut negative, mut next) = (Feeding::default(), foldhash::HashSet::default(), Some(0));
    while let Some(start) = next {
        let page = Page { start, size: limits::BATCH_ITEMS, log_size: tree.size() };
        let receipts;
        (receipts, next) = history::receipts_and(log, subject, &[], page).await?;
        for entry in receipts {
            let logged = entry.parse()?;
            if matches!(logged.entry(), Entry::Receipt(receipt) if receipt.is_negative()) {
                negative.insert(logged.index);
            }
            log.with_directory(|directory| feeding.add(directory, &logged));
        }
    }
    let mut indexes = feeding.indexes();
    indexes.sort_unstable_by_key(|index| Reverse((negative.contains(index), *index)));
    indexes.truncate(limits::DISCLOSURE_RECEIPTS);
    indexes.sort_unstable();
    Ok(indexes)
}
