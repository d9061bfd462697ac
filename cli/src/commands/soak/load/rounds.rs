//! The rounds of the load: short stories whose right endings are known.

use bytes::Bytes;
use futures::future::{LocalBoxFuture, join, join_all, try_join_all};
use trustmesh_api::{
    admission::{self, RedeemRequest, ReportRequest},
    disclosure::VerifyDocumentRequest,
};
use trustmesh_protocol::{Key, Name, Reason, Result, documents::Suspension, json, wallet::WalletKey};
use trustmesh_sdk::new_id;

use super::{Load, MOST_AMOUNT, RESERVED, WALLET_LIMIT, amount};
use crate::commands::{
    bench::world::{ACTION, WORLD},
    soak::{promises::Promise::*, receipt},
};

pub type Round = for<'a> fn(&'a Load) -> LocalBoxFuture<'a, Result<()>>;

pub const ROUNDS: [(&str, Round); 7] = [
    ("receipts", |load| Box::pin(load.receipts())),
    ("seats", |load| Box::pin(load.seats())),
    ("denials", |load| Box::pin(load.denials())),
    ("downfalls", |load| Box::pin(load.downfall())),
    ("grants", |load| Box::pin(load.grant())),
    ("actions", |load| Box::pin(load.action())),
    ("visits", |load| Box::pin(load.visit())),
];

impl Load {
    /// Good receipts are logged; a forged one among them, and one from an unknown issuer, are not.
    async fn receipts(&self) -> Result<()> {
        let subject = self.agent().did();
        let signed = String::from_utf8_lossy(&receipt(&self.issuer, subject, 0.9)?).into_owned();
        let forged = signed.replace(r#""score":0.9"#, r#""score":1"#).into();
        let unknown = receipt(&self.outsider, subject, 0.9)?;
        self.issue(subject, &[0.9; 8]).await?;
        for (sender, document, reason) in [
            (&self.issuer, forged, Reason::SignatureInvalid),
            (&self.outsider, unknown, Reason::IssuerUnknown),
        ] {
            self.promises.never_logged(&document);
            let mut results =
                self.calls.make("Append", async || sender.append(vec![document.clone()]).await).await?;
            self.refused(results.remove(0), reason)?;
        }
        Ok(())
    }

    /// Twice the limit of one wallet's agents join at once; one leaves, and those left out try again.
    ///
    /// The wallet is new and nobody joins after leaving, so a late copy of a call cannot free a seat that is counted.
    async fn seats(&self) -> Result<()> {
        let wallet = WalletKey::generate();
        let mut outside = try_join_all((0..2 * WALLET_LIMIT).map(|_| self.newcomer(&wallet))).await?;
        let mut inside = Vec::new();
        for _ in 0..2 {
            if let Some(leaver) = inside.pop() {
                self.leave(&leaver, WORLD).await?;
            }
            let answers = join_all(outside.iter().map(|agent| self.join(agent, WORLD))).await;
            for (agent, answer) in std::mem::take(&mut outside).into_iter().zip(answers) {
                match answer {
                    Ok(()) => inside.push(agent),
                    Err(denial) if denial.reason == Reason::AdmissionDenied => outside.push(agent),
                    Err(refusal) => return Err(refusal),
                }
            }
            self.promises.expect(WalletsWithinLimit, inside.len() <= WALLET_LIMIT, || {
                format!("{} agents of {} were seated at once", inside.len(), wallet.wallet())
            });
        }
        try_join_all(inside.iter().map(|agent| self.leave(agent, WORLD))).await.map(drop)
    }

    async fn denials(&self) -> Result<()> {
        self.denied(&self.rogue, ACTION, MOST_AMOUNT + 1, Reason::ParameterOverLimit).await?;
        self.denied(&self.rogue, RESERVED, 1, Reason::AuthorityMissing).await?;
        self.denied(&self.rogue, "not.named", 1, Reason::ActionUnknown).await?;
        self.denied(&self.outsider, ACTION, 1, Reason::NotJoined).await
    }

    /// An agent earns trust, and is denied from the moment that its suspension or a bad receipt is acknowledged.
    async fn downfall(&self) -> Result<()> {
        let agent = &self.newcomer(&WalletKey::generate()).await?;
        self.join(agent, WORLD).await?;
        self.denied(agent, ACTION, 1, Reason::TrustUnproven).await?;
        self.issue(agent.did(), &[0.7; 3]).await?;
        agent.observe(self.issuer.log_size());
        self.granted(agent).await?;
        if rand::random() {
            let note = "soak".to_owned();
            let suspension = Suspension { key: Some(agent.did()), wallet: None, suspended: true, note };
            self.submit(&self.admin, suspension).await?;
            self.denied(agent, ACTION, 1, Reason::Suspended).await?;
        } else {
            self.issue(agent.did(), &[0.0]).await?;
            self.denied(agent, ACTION, 1, Reason::TrustBelowThreshold).await?;
        }
        self.leave(agent, WORLD).await
    }

    /// Two attempts race to redeem one grant.
    async fn grant(&self) -> Result<()> {
        let agent = self.agent();
        let grant = RedeemRequest {
            decision_id: self.granted(agent).await?,
            agent: agent.did().to_string(),
            action: ACTION.to_owned(),
            params: json::to_canonical(&amount(1))?.into(),
            idempotency_key: String::new(),
        };
        let attempt = async || {
            let request = RedeemRequest { idempotency_key: new_id(), ..grant.clone() };
            self.calls.make("Redeem", async || self.world.rpc().redeem(request.clone()).await).await
        };
        let (one, other) = join(attempt(), attempt()).await;
        let (id, twice) = (&grant.decision_id, one.is_ok() && other.is_ok());
        self.promises.expect(GrantsUsedOnce, !twice, || format!("two attempts redeemed the grant {id}"));
        one.or(other)?;
        self.promises.spent(grant.clone());
        let (outcome, result) = (admission::Outcome::Done.into(), Bytes::new());
        let report = ReportRequest { decision_id: id.clone(), outcome, result };
        self.calls.make("Report", async || self.world.rpc().report(report.clone()).await).await.map(drop)
    }

    /// An action is carried to the world, and sending it again gets the same decision and result.
    async fn action(&self) -> Result<()> {
        let (agent, id, params) = (self.agent(), new_id(), amount(rand::random_range(1..=MOST_AMOUNT)));
        let act = async || agent.act_as(&id, WORLD, ACTION, &params).await;
        let first = self.calls.make("Act", &act).await?;
        self.promises.acknowledged(first.decision.index, &first.decision.document);
        let again = self.calls.make("Act", &act).await?;
        let same = (&again.decision, &again.result) == (&first.decision, &first.result);
        self.promises.expect(GrantsUsedOnce, same, || format!("the request {id} was carried out anew"));
        Ok(())
    }

    /// The two services that no other round needs: the verifier, and the benchmark world if it was up at the start.
    async fn visit(&self) -> Result<()> {
        let agent = &self.outsider.with_key(Key::generate());
        let request = VerifyDocumentRequest {
            document: receipt(&self.issuer, agent.did(), 0.9)?,
            ..Default::default()
        };
        self.calls
            .make("VerifyDocument", async || agent.rpc().verify_document(request.clone()).await)
            .await?;
        if self.has_benchmark {
            self.join(agent, &Name::BENCHMARK).await?;
            self.leave(agent, &Name::BENCHMARK).await?;
        }
        Ok(())
    }
}
