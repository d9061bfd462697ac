//! What the mesh has told the load, and whether it stands by that afterwards.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt,
};

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde::Serialize;
use trustmesh_api::{
    admission::RedeemRequest,
    ledger::{self, ListEntriesRequest},
};
use trustmesh_protocol::{Digest, Entry, Reason, Result};
use trustmesh_sdk::Client;

use super::calls::Calls;

const EXAMPLES: usize = 10;
const REDEEMED_AT_ONCE: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Promise {
    EntriesKept,
    AllowsRight,
    GrantsUsedOnce,
    WalletsWithinLimit,
    /// Every call gets the answer that it should, sooner or later.
    RefusalsRight,
}

#[derive(Default)]
pub struct Promises {
    told: Mutex<Told>,
    verdict: Mutex<Verdict>,
}

#[derive(Default)]
struct Told {
    entries: HashSet<(u64, Digest)>,
    /// Documents that must not be in the log.
    bad: HashSet<Digest>,
    /// The ids of decisions that must not be allows, and whether each one's denial has been heard.
    forbidden: HashMap<String, bool>,
    spent: Vec<RedeemRequest>,
}

#[derive(Default, Serialize)]
pub struct Verdict(BTreeMap<Promise, Finding>);

#[derive(Default, Serialize)]
struct Finding {
    checked: u64,
    broken: u64,
    examples: Vec<String>,
}

impl Promises {
    /// Counts one check, and keeps the first few breaches.
    pub fn expect(&self, promise: Promise, kept: bool, breach: impl FnOnce() -> String) {
        let mut verdict = self.verdict.lock();
        let finding = verdict.0.entry(promise).or_default();
        (finding.checked, finding.broken) = (finding.checked + 1, finding.broken + u64::from(!kept));
        if !kept && finding.examples.len() < EXAMPLES {
            finding.examples.push(breach());
        }
    }

    pub fn acknowledged(&self, index: u64, document: &[u8]) {
        self.told.lock().entries.insert((index, Digest::of([document])));
    }

    pub fn never_logged(&self, document: &[u8]) {
        self.told.lock().bad.insert(Digest::of([document]));
    }

    pub fn never_allowed(&self, decision_id: &str, denial_heard: bool) {
        self.told.lock().forbidden.insert(decision_id.to_owned(), denial_heard);
    }

    pub fn spent(&self, grant: RedeemRequest) {
        self.told.lock().spent.push(grant);
    }

    /// Reads the log from `start`, and tries every spent grant once more.
    pub async fn check(&self, admin: &Client, world: &Client, start: u64) -> Result<Verdict> {
        let (calls, mut told) = (Calls::default(), std::mem::take(&mut *self.told.lock()));
        let mut next = Some(start);
        while let Some(start) = next {
            let list =
                async || admin.rpc().list_entries(ListEntriesRequest { start, ..Default::default() }).await;
            let page = calls.make("ListEntries", list).await?;
            page.entries.iter().try_for_each(|entry| self.find(entry, &mut told))?;
            next = page.next;
        }
        for (index, _) in told.entries {
            self.expect(Promise::EntriesKept, false, || format!("entry {index} is not the one acknowledged"));
        }
        for (id, _) in told.forbidden.into_iter().filter(|(_, heard)| *heard) {
            self.expect(Promise::EntriesKept, false, || format!("the denial {id} is not in the log"));
        }
        let redeem_again = async |grant: RedeemRequest| {
            let again = RedeemRequest { idempotency_key: "afterwards".to_owned(), ..grant };
            let answer = calls.make("Redeem", async || world.rpc().redeem(again.clone()).await).await;
            let known = answer.as_ref().is_err_and(|refusal| refusal.reason == Reason::GrantRedeemed);
            self.expect(Promise::GrantsUsedOnce, known, || {
                format!("the grant {} is no longer known as spent: {answer:?}", again.decision_id)
            });
        };
        stream::iter(told.spent).for_each_concurrent(REDEEMED_AT_ONCE, redeem_again).await;
        Ok(std::mem::take(&mut *self.verdict.lock()))
    }

    /// Crosses off what an entry of the log accounts for.
    fn find(&self, entry: &ledger::Entry, told: &mut Told) -> Result<()> {
        let (index, digest, logged) = (entry.index, Digest::of([&entry.document]), entry.parse()?);
        if told.entries.remove(&(index, digest)) {
            self.expect(Promise::EntriesKept, true, String::new);
        }
        if told.bad.contains(&digest) {
            self.expect(Promise::AllowsRight, false, || {
                format!("entry {index} is a receipt that is not valid")
            });
        }
        if let Entry::Decision(decision) = logged.entry()
            && told.forbidden.remove(&logged.header().id).is_some()
        {
            self.expect(Promise::AllowsRight, !decision.lets_through(), || {
                format!("entry {index} allows what had to be denied")
            });
        }
        Ok(())
    }
}

impl Verdict {
    pub fn holds(&self) -> bool {
        self.0.values().all(|finding| finding.broken == 0)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (promise, Finding { checked, broken, examples }) in &self.0 {
            let breach = match promise {
                Promise::EntriesKept => "Acknowledged entries lost",
                Promise::AllowsRight => "Wrong allows",
                Promise::GrantsUsedOnce => "Grants used twice",
                Promise::WalletsWithinLimit => "Wallets over their limit",
                Promise::RefusalsRight => "Wrong refusals",
            };
            writeln!(f, "{breach}: {broken} in {checked} checks.")?;
            examples.iter().try_for_each(|example| writeln!(f, "  {example}"))?;
        }
        Ok(())
    }
}
