//! Evidence that travels: an agent earns receipts in one mesh, and brings them to another.

mod counting;
mod documents;
mod sizes;
mod tricks;

use bytes::Bytes;
use serde_json::value::RawValue;
use trustmesh_api::ledger::{GetEntryRequest, ListDecisionsRequest};
use trustmesh_protocol::{
    Reason, Result, Signed,
    disclosure::Disclosure,
    documents::{Decision, IssuerApproval, Peer, Stage},
    token,
};
use trustmesh_sdk::{Client, Joined};

use crate::harness::*;

/// Two meshes. `away` has `home` as an established peer, and `issuer` speaks of `craft` at home.
struct Meshes {
    home: Mesh,
    away: Mesh,
    issuer: Client,
}

/// One key, in both meshes.
struct Traveller {
    home: Client,
    away: Client,
}

/// A join's answer, with the decision that was logged on it.
#[derive(Debug)]
struct Attempt {
    answer: Result<Joined>,
    index: u64,
    decision: Decision,
}

impl Meshes {
    async fn start() -> Self {
        let (home, away) = (Mesh::start().await, Mesh::start().await);
        let meshes = Self { issuer: home.issuer("craft").await, home, away };
        meshes.believe_home(Some(Stage::Established)).await;
        meshes
    }

    async fn believe_home(&self, stage: Option<Stage>) {
        self.away.admin.submit(Peer { log_key: self.home.admin.log_key().clone(), stage }).await.unwrap();
    }

    /// Approves the home issuer away too, and gives its client there.
    async fn approve_issuer_away(&self, stage: Stage) -> Client {
        let approval =
            IssuerApproval { key: self.issuer.did(), categories: ["craft".parse().unwrap()].into(), stage };
        self.away.admin.submit(approval).await.unwrap();
        self.away.admin.with_key(self.issuer.key().clone())
    }

    /// A new agent, with a receipt at home for each score.
    async fn traveller(&self, scores: &[f64]) -> Traveller {
        let home = self.home.stranger();
        for score in scores {
            self.issuer.issue(attestation(home.did(), "craft", *score)).await.unwrap();
        }
        Traveller { away: self.away.admin.with_key(home.key().clone()), home }
    }

    /// Checks that a decision of `away` is derived again, its reputation included.
    #[track_caller]
    fn replays(&self, attempt: &Attempt) {
        let told = self.away.cli(&self.away.admin, &["replay", &attempt.index.to_string()]).ok();
        assert!(!told.contains("its reputation, with"), "{told}");
    }
}

/// The policy of a world that asks for 0.7 in `craft`; with no mode, the default one.
fn gated(world: &str, mode: Option<&str>) -> String {
    let mode = mode.map(|mode| format!("disclosure = '{mode}'")).unwrap_or_default();
    format!("world = '{world}'\n[join]\nmin_reputation = {{ craft = 0.7 }}\n{mode}")
}

fn raw(document: &[u8]) -> Box<RawValue> {
    serde_json::from_slice(document).unwrap()
}

impl Traveller {
    fn audience(&self, world: &str) -> String {
        token::world_audience(self.away.mesh(), &world.parse().unwrap())
    }

    /// The honest package for a world, before it is signed.
    async fn record(&self, world: &str) -> Disclosure {
        self.home.disclose(&self.audience(world)).await.unwrap().into_parts().1
    }

    fn sign(&self, record: Disclosure) -> Bytes {
        self.away.sign(record).unwrap().into_parts().0
    }

    /// Joins with the record as `change` leaves it.
    async fn join(&self, world: &str, change: impl FnOnce(&mut Disclosure)) -> Attempt {
        let mut record = self.record(world).await;
        change(&mut record);
        self.bring(world, self.sign(record)).await
    }

    /// Joins with a package that is fit to be decided on.
    async fn bring(&self, world: &str, package: Bytes) -> Attempt {
        let start = self.away.log_size();
        let answer = self.away.join_with(world, package).await;
        let request = ListDecisionsRequest { start, ..Default::default() };
        let listed = self.away.rpc().list_decisions(request).await.unwrap().decisions.pop();
        let entry = listed.unwrap_or_else(|| panic!("nothing was decided: {answer:?}"));
        Attempt {
            answer,
            index: entry.index,
            decision: Signed::<Decision>::parse(&entry.document).unwrap().into_parts().1,
        }
    }
}

impl Attempt {
    /// The reputation that was decided on, and how many disclosed receipts went into it.
    fn measured(&self) -> (Option<f64>, u32) {
        let facts = &self.decision.facts;
        let score = facts.reputation.values().next().unwrap().map(|score| score.to_string().parse().unwrap());
        (score, facts.disclosure.as_ref().unwrap().counted)
    }

    /// Checks the verdict, and that the answer and the decision both have exactly these warnings.
    #[track_caller]
    fn is(self, verdict: Result<(), Reason>, warnings: &[Reason]) -> Self {
        assert_eq!(self.answer.as_ref().map(drop).map_err(|denial| denial.reason), verdict, "{self:?}");
        assert_eq!(self.decision.facts.disclosure.as_ref().unwrap().warnings, warnings);
        match &self.answer {
            Ok(joined) => {
                assert_eq!(joined.warnings.iter().map(|it| it.reason).collect::<Vec<_>>(), warnings)
            }
            Err(denial) => {
                assert_eq!(denial.message.matches("; warning ").count(), warnings.len(), "{denial}");
                assert!(warnings.iter().all(|warning| denial.message.contains(warning.as_str())), "{denial}");
            }
        }
        self
    }
}

async fn entry_at(client: &Client, index: u64) -> (Bytes, String) {
    let found =
        client.rpc().get_entry(GetEntryRequest { index: Some(index), ..Default::default() }).await.unwrap();
    (found.entry.unwrap().document, found.proof)
}
