//! Admission's calls to the ledger, cut to the size of a batch.

use bytes::Bytes;
use foldhash::HashMap;
use trustmesh_api::ledger::{CommitRequest, FindRequest, Group, feed_service_client::FeedServiceClient};
use trustmesh_protocol::{Logged, Reason, Result, limits};
use trustmesh_runtime::{Answer, Link};

#[derive(Clone, Debug)]
pub struct Ledger(FeedServiceClient<Link>);

impl Ledger {
    pub fn new(link: Link) -> Self {
        Self(
            FeedServiceClient::new(link)
                .max_decoding_message_size(limits::BATCH_ITEMS * 2 * limits::DOCUMENT_BYTES),
        )
    }

    /// Logs each group whole or not at all. Gives the index of each one's first document, and the log's size.
    pub async fn commit(&self, groups: Vec<Vec<Bytes>>) -> Answer<(Vec<Result<u64>>, u64)> {
        let (mut results, mut log_size) = (Vec::with_capacity(groups.len()), 0);
        let mut groups = groups.into_iter().peekable();
        while groups.peek().is_some() {
            let (mut items, mut bytes) = (0, 0);
            let mut fits = |group: &Vec<Bytes>| {
                (items, bytes) = (items + group.len(), bytes + group.iter().map(Bytes::len).sum::<usize>());
                items <= limits::BATCH_ITEMS && bytes <= limits::BATCH_BYTES
            };
            let groups = std::iter::from_fn(|| groups.next_if(&mut fits))
                .map(|documents| Group { documents })
                .collect();
            let committed = self.0.clone().commit(CommitRequest { groups }).await?.into_inner();
            results.extend(committed.results.iter().map(|result| result.result()));
            log_size = committed.log_size;
        }
        Ok((results, log_size))
    }

    /// Logs the receipts of the outbox.
    pub async fn deliver(self, receipts: Vec<Vec<u8>>) -> Answer<Vec<Result<()>>> {
        let (results, _) =
            self.commit(receipts.into_iter().map(|receipt| vec![receipt.into()]).collect()).await?;
        // A grant has one receipt for its outcome. If that is logged already, trying again could never succeed.
        let settle = |result: Result<u64>| match result {
            Err(refusal) if refusal.reason != Reason::ReceiptConflict => Err(refusal),
            _ => Ok(()),
        };
        Ok(results.into_iter().map(settle).collect())
    }

    /// The entries with these unique keys, and a size of the log that takes in all that has been acknowledged.
    pub async fn find(&self, keys: &[[u8; 16]]) -> Answer<(HashMap<[u8; 16], Logged>, u64)> {
        let (mut found, mut rest) = (HashMap::default(), keys);
        loop {
            let batch;
            (batch, rest) = rest.split_at(rest.len().min(limits::BATCH_ITEMS));
            let keys = batch.iter().map(|key| Bytes::copy_from_slice(key)).collect();
            let answer = self.0.clone().find(FindRequest { keys }).await?.into_inner();
            for entry in answer.entries {
                let logged = entry.parse()?;
                found.insert(logged.document().unique_key(), logged);
            }
            if rest.is_empty() {
                return Ok((found, answer.log_size));
            }
        }
    }
}
