//! What one subject's scores and decisions rest on: its receipts, and the part of the directory that can bear on it.

use std::collections::BTreeSet;

use foldhash::HashSet;
use trustmesh_api::ledger;
use trustmesh_protocol::{Did, Entry, Logged, Topic, wallet::Wallet};
use trustmesh_rules::Directory;
use trustmesh_runtime::Answer;

use crate::{
    log::Log,
    queries::{Page, page_in_index_order},
    store,
};

/// The indexes of the directory's entries, but for the receipts among them.
///
/// There may be a wallet for each of a million agents. Another key's wallet bears on a subject only through a
/// suspension, so its entry is set aside until there is one.
#[derive(Debug, Default)]
pub struct Changes {
    for_all: BTreeSet<u64>,
    set_aside: BTreeSet<(Wallet, u64)>,
    once_suspended: HashSet<Wallet>,
}

impl Changes {
    /// `directory` has applied the entry.
    pub fn note(&mut self, directory: &Directory, logged: &Logged) {
        let bound = match logged.entry() {
            Entry::Receipt(_) => return,
            entry if entry.topic() != Topic::Directory => return,
            Entry::Identity(_) => directory.binding(&logged.header().issuer),
            Entry::Ownership(ownership) => directory.binding(&ownership.identity.header().issuer),
            Entry::Suspension(suspension) => {
                suspension.wallet.into_iter().for_each(|wallet| self.suspend(wallet));
                None
            }
            _ => None,
        };
        match bound.filter(|it| it.index == logged.index && !self.once_suspended.contains(&it.wallet)) {
            Some(binding) => self.set_aside.insert((binding.wallet, binding.index)),
            None => self.for_all.insert(logged.index),
        };
    }

    fn suspend(&mut self, wallet: Wallet) {
        self.once_suspended.insert(wallet);
        let bound = self.set_aside.extract_if((wallet, 0)..=(wallet, u64::MAX), |_| true);
        self.for_all.extend(bound.map(|(_, index)| index));
    }
}

/// One page of a subject's history.
pub async fn read(log: &Log, subject: &Did, page: Page) -> Answer<(Vec<ledger::Entry>, Option<u64>)> {
    let changes: Vec<_> = {
        let state = log.state.read();
        let for_all = state.changes.for_all.range(page.start..).copied().take(page.size + 1);
        let own = state.directory.binding(subject).map(|binding| binding.index);
        for_all
            .chain(own)
            .filter(|index| (page.start..page.log_size).contains(index))
            .map(store::position)
            .collect()
    };
    receipts_and(log, subject, &changes, page).await
}

/// One page of a subject's receipts and the entries at `others`, in log order.
pub async fn receipts_and(
    log: &Log,
    subject: &Did,
    others: &[i64],
    page: Page,
) -> Answer<(Vec<ledger::Entry>, Option<u64>)> {
    let query = sqlx::query(
        "(SELECT index, logged_at, document FROM entries
          WHERE subject = ANY(ARRAY[$1]) AND category IS NOT NULL AND index >= $2 AND index < $3
          ORDER BY subject, index LIMIT $4)
         UNION ALL
         (SELECT index, logged_at, document FROM entries WHERE index = ANY($5))
         ORDER BY index LIMIT $4",
    );
    let query =
        query.bind(subject.as_bytes()).bind(store::position(page.start)).bind(store::position(page.log_size));
    page_in_index_order(log, query.bind(page.size as i64 + 1).bind(others), page.size).await
}
