//! A world with one action of each severity, and the people around it.

use serde_json::{Value, json};
use trustmesh::local::HostedWorld;
use trustmesh_api::{
    admission::{Outcome, RedeemRequest, RedeemResponse, ReportRequest},
    ledger::ListReceiptsRequest,
};
use trustmesh_protocol::{
    Result, Signed,
    documents::{Policy, Receipt},
};
use trustmesh_sdk::Client;

use crate::harness::*;

pub struct Bank {
    pub world: HostedWorld,
    /// Those that hold the authority for `send` and `wire`. Each has joined.
    pub tellers: Vec<Client>,
    pub approver: Client,
    pub issuers: [Client; 2],
    pub policy: String,
}

impl Bank {
    pub async fn open(mesh: &Mesh, tellers: usize) -> Self {
        let (tellers, approver): (Vec<_>, _) =
            ((0..tellers).map(|_| mesh.stranger()).collect(), mesh.stranger());
        let policy = policy(&tellers, &approver);
        let world = mesh.world(&policy).await;
        for teller in &tellers {
            teller.join("bank").await.unwrap();
        }
        let issuers = [mesh.issuer("audit").await, mesh.issuer("audit").await];
        Self { world, tellers, approver, issuers, policy }
    }

    /// Gives an agent evidence enough for any severity, at this score.
    pub async fn vouch(&self, agent: &Client, score: f64) {
        for issuer in self.issuers.iter().cycle().take(3) {
            issuer.issue(attestation(agent.did(), "audit", score)).await.unwrap();
        }
    }

    /// Logs the policy again, with some text replaced.
    pub async fn amend(&self, mesh: &Mesh, from: &str, to: &str) {
        assert!(self.policy.contains(from));
        mesh.admin
            .submit(Policy::from_toml(self.policy.replace(from, to).as_bytes()).unwrap())
            .await
            .unwrap();
    }
}

/// The first teller is an approver too, and must still never approve itself.
pub fn policy(tellers: &[Client], approver: &Client) -> String {
    let agents = json!(tellers.iter().map(Client::did).collect::<Vec<_>>());
    let approvers = json!([approver.did(), tellers[0].did()]);
    format!(
        "world = 'bank'\nmode = 'enforce'\n[actions]\nread.severity = 'low'\nplan.severity = 'medium'\n\
         send = {{ severity = 'high', agents = {agents}, limits.amount = {{ min = 1, max = 100 }} }}\n\
         wire = {{ severity = 'critical', agents = {agents}, approvers = {approvers} }}\n"
    )
}

pub async fn customer(mesh: &Mesh) -> Client {
    let agent = mesh.stranger();
    agent.join("bank").await.unwrap();
    agent
}

pub fn amount(amount: u32) -> Value {
    json!({ "amount": amount })
}

/// `client`'s key on `connection`, which may have another clock or gateway.
pub fn moved(client: &Client, connection: &Client) -> Client {
    connection.with_key(client.key().clone())
}

/// A grant, with what its resource needs to redeem it.
#[derive(Clone, Debug)]
pub struct Grant(pub RedeemRequest);

impl Grant {
    pub async fn ask(agent: &Client, request_id: &str, action: &str, params: &Value) -> Result<Self> {
        Ok(Self(RedeemRequest {
            decision_id: agent.grant(request_id, "bank", action, params).await?.id,
            agent: agent.did().to_string(),
            action: action.to_owned(),
            params: params.to_string().into(),
            idempotency_key: "attempt".to_owned(),
        }))
    }

    pub async fn redeem(&self, resource: &Client) -> Result<RedeemResponse> {
        resource.rpc().redeem(self.0.clone()).await
    }

    /// Gives the outcome that stands.
    pub async fn report(&self, resource: &Client, outcome: Outcome) -> Result<Outcome> {
        let decision_id = self.0.decision_id.clone();
        let request = ReportRequest { decision_id, outcome: outcome.into(), ..Default::default() };
        Ok(resource.rpc().report(request).await?.outcome())
    }
}

/// The scores of an agent's execution receipts in log order, once admission has none left to deliver.
pub async fn conduct(mesh: &Mesh, agent: &Client) -> Vec<f64> {
    let mut sql = mesh.sql().await;
    eventually("admission's outbox is empty", async || {
        let waiting = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM admission.outbox");
        (waiting.fetch_one(&mut sql).await.unwrap() == 0).then_some(())
    })
    .await;
    let (subject, category) = (agent.did().to_string(), "execution".to_owned());
    let listed =
        mesh.admin.rpc().list_receipts(ListReceiptsRequest { subject, category, ..Default::default() });
    let receipts = listed.await.unwrap().receipts.into_iter();
    receipts.map(|it| Signed::<Receipt>::parse(&it.entry.unwrap().document).unwrap().score).collect()
}

pub async fn log_size(mesh: &Mesh) -> u64 {
    mesh.admin.rpc().get_checkpoint(Default::default()).await.unwrap().log_size
}

/// Runs a command line whose arguments have no spaces.
pub fn cli(mesh: &Mesh, client: &Client, line: &str) -> Ran {
    mesh.cli(client, &line.split(' ').collect::<Vec<_>>())
}
