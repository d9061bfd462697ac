//! Reading a decision, and the entries that it rests on.

use std::ops::Deref;

use serde_json::{Value, json};
use trustmesh_api::{
    admission::GetPackageRequest,
    ledger::{self, GetEntryRequest, ListEntriesRequest},
    registry::GetWorldRequest,
};
use trustmesh_protocol::{
    Did, Entry, Logged, Reason, Refusal, Result, Signed, Timestamp,
    documents::{Decision, Policy, Request, Verdict},
    refusal,
};
use trustmesh_rules::replay::{Replayed, Replayer};
use trustmesh_sdk::Client;

/// A decision in its place in the log.
pub struct Decided {
    pub logged: Logged,
    decision: Decision,
}

impl Deref for Decided {
    type Target = Decision;

    fn deref(&self) -> &Decision {
        &self.decision
    }
}

impl Decided {
    pub fn of(entry: &ledger::Entry) -> Result<Self> {
        let logged = entry.parse()?;
        let Entry::Decision(decision) = logged.entry().clone() else {
            let (index, schema) = (logged.index, logged.header().schema);
            return Err(refusal!(
                NotFound,
                "entry {index} is a {schema}; `trustmesh decisions` lists the decisions"
            ));
        };
        Ok(Self { logged, decision: *decision })
    }

    /// The decision with this log index or `id`.
    pub async fn find(client: &Client, name: &str) -> Result<Self> {
        let name = name.trim();
        let request = match name.parse() {
            Ok(index) => GetEntryRequest { index: Some(index), ..Default::default() },
            Err(_) => GetEntryRequest { id: name.to_ascii_lowercase(), ..Default::default() },
        };
        let found = client.rpc().get_entry(request).await;
        Self::of(
            &found
                .map_err(|refusal| refusal.about(format_args!("decision {name}")))?
                .entry
                .unwrap_or_default(),
        )
    }

    /// When it was decided.
    pub fn at(&self) -> Timestamp {
        self.logged.header().issued_at
    }

    /// What was asked, to follow "asked to".
    pub fn asked(&self) -> String {
        match &self.request {
            Request::Join => "join".to_owned(),
            Request::Action(it) => format!("take {:?}", it.action),
            Request::Delegation(it) => format!("delegate {:?}", it.action),
        }
    }

    /// The verdict with its reason, and whether shadow mode set it aside.
    pub fn answer(&self) -> String {
        answer(self.verdict, self.why.as_ref(), self.let_through_in_shadow())
    }

    pub fn let_through_in_shadow(&self) -> bool {
        self.only_in_shadow() && self.lets_through()
    }

    pub fn summary(&self) -> Value {
        json!({
            "index": self.logged.index, "id": self.logged.header().id, "at": self.at(), "agent": self.agent,
            "world": self.world, "request": self.request, "verdict": self.verdict,
            "reason": self.why.as_ref().map(|why| why.reason), "mode": self.mode,
        })
    }

    /// The policy that it was decided under. An agent may read only the one that is in force.
    pub async fn read_policy(&self, client: &Client) -> Result<Option<Policy>> {
        let Some(index) = self.policy else { return Ok(None) };
        let current = client
            .rpc()
            .get_world(GetWorldRequest { world: self.world.to_string(), min_log_size: 0 })
            .await?;
        let document = if current.policy_index == Some(index) {
            current.policy
        } else {
            let request = GetEntryRequest { index: Some(index), ..Default::default() };
            client.rpc().get_entry(request).await?.entry.unwrap_or_default().document
        };
        Ok(Some(Signed::<Policy>::parse(&document)?.into_parts().1))
    }
}

pub fn answer(verdict: Verdict, why: Option<&Refusal>, in_shadow: bool) -> String {
    let shadow = if in_shadow { " (shadow)" } else { "" };
    why.map_or(verdict.to_string(), |why| format!("{verdict} {}{shadow}", why.reason))
}

/// Turns one reason for a refusal into `None`.
pub fn unless<T>(reason: Reason, result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|refusal| if refusal.reason == reason { Ok(None) } else { Err(refusal) })
}

/// Visits the entries before `end`: all, or those that one agent's scores rest on. For admins and auditors.
pub async fn read_until(
    client: &Client,
    agent: Option<Did>,
    end: u64,
    mut visit: impl FnMut(&Logged),
) -> Result<()> {
    let subject = agent.map(|agent| agent.to_string()).unwrap_or_default();
    // In a task of its own, so that the mesh reads the next page while this one is parsed.
    let fetch = |start: u64| {
        let (client, subject) = (client.clone(), subject.clone());
        let request = ListEntriesRequest { start, subject, min_log_size: 0 };
        (start < end).then(|| tokio::spawn(async move { client.rpc().list_entries(request).await }))
    };
    let mut next = fetch(0);
    while let Some(fetching) = next {
        let page = fetching.await.map_err(|error| refusal!(Internal, "{error}"))??;
        next = page.next.and_then(fetch);
        for entry in page.entries.iter().take_while(|entry| entry.index < end) {
            visit(&entry.parse()?);
        }
    }
    Ok(())
}

/// Replays decisions that are in log order, and gives one result for each. For admins and auditors.
pub async fn replay(client: &Client, mut replayer: Replayer, decisions: &[Decided]) -> Result<Vec<Replayed>> {
    let Some(last) = decisions.last() else { return Ok(Vec::new()) };
    for decided in decisions {
        let mut package = None;
        if let Some(disclosure) = decided.facts.disclosure.as_ref().filter(|it| it.counted > 0) {
            let request = GetPackageRequest { digest: disclosure.digest.to_string() };
            package = unless(Reason::NotFound, client.rpc().get_package(request).await)?;
        }
        replayer.expect(&decided.logged, package.as_ref().map(|it| &it.package[..]));
    }
    let only_agent = Some(last.agent).filter(|agent| decisions.iter().all(|it| it.agent == *agent));
    let mut replayed = Vec::new();
    read_until(client, only_agent, last.logged.index, |entry| replayed.extend(replayer.push(entry))).await?;
    replayed.extend(replayer.push(&last.logged));
    Ok(replayed)
}
