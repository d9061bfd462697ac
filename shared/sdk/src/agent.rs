//! What an agent does: prove a wallet, join, check, act, delegate, listen and leave.

use bytes::Bytes;
use futures::Stream;
use serde::Serialize;
use serde_json::Value;
use trustmesh_api::{
    admission::{self, AwaitApprovalRequest, CheckRequest, CheckResponse, DelegateRequest},
    gateway::{ActRequest, DecideRequest, EventsRequest, JoinRequest, LeaveRequest, StateRequest},
    ledger::GetCheckpointRequest,
    status,
};
use trustmesh_protocol::{
    Did, Reason, Refusal, Result, Timestamp, Verified,
    documents::{Decision, Event, Identity, Receipt},
    json, require,
    wallet::{self, Claim, WalletKey},
};

use crate::{Client, new_id};

/// A join that was let through.
#[derive(Clone, Debug)]
pub struct Joined {
    /// The logged decision.
    pub decision: admission::Decision,
    /// What the world shows the agent.
    pub state: Value,
    /// What was wrong with the disclosure.
    pub warnings: Vec<Refusal>,
}

/// An action that was carried out.
#[derive(Clone, Debug)]
pub struct Acted {
    /// The logged decision.
    pub decision: admission::Decision,
    /// The world's answer.
    pub result: Value,
}

impl Client {
    /// What a wallet must sign, with `personal_sign`, to take this agent as its own.
    pub fn wallet_message(&self) -> String {
        wallet::binding_message(self.mesh(), &self.did())
    }

    /// Proves an account whose key this program holds. For any other, [`submit`](Self::submit) an [`Identity`].
    pub async fn bind_wallet(&self, chain: u64, key: &WalletKey) -> Result<u64> {
        let claim = Claim::Account { chain, wallet: key.wallet() };
        self.submit(Identity { claim, wallet_signature: key.sign(&self.wallet_message()) }).await
    }

    /// Asks for a seat. A denial is a refusal that says what is missing.
    pub async fn join(&self, world: &str) -> Result<Joined> {
        self.join_with(world, Bytes::new()).await
    }

    /// Asks for a seat, with a disclosure from another mesh.
    pub async fn join_with(&self, world: &str, disclosure: Bytes) -> Result<Joined> {
        let joined =
            self.rpc().join(JoinRequest { world: world.to_owned(), disclosure, min_log_size: 0 }).await?;
        let warnings = joined.warnings.into_iter().map(Into::into).collect();
        Ok(Joined {
            decision: joined.decision.unwrap_or_default(),
            state: world_json(&joined.state)?,
            warnings,
        })
    }

    /// Takes an action, once, under a fresh request id.
    pub async fn act(&self, world: &str, action: &str, params: &impl Serialize) -> Result<Acted> {
        self.act_as(&new_id(), world, action, params).await
    }

    /// Takes an action under the caller's own request id. However often it is sent, it acts once.
    pub async fn act_as(
        &self,
        request_id: &str,
        world: &str,
        action: &str,
        params: &impl Serialize,
    ) -> Result<Acted> {
        let (world, action, request_id) = (world.to_owned(), action.to_owned(), request_id.to_owned());
        let request = ActRequest {
            world,
            action,
            params: json::to_canonical(params)?.into(),
            request_id,
            min_log_size: 0,
        };
        let acted = self.rpc().act(request).await?;
        Ok(Acted { decision: acted.decision.unwrap_or_default(), result: world_json(&acted.result)? })
    }

    /// The verdict that an action would get, with no grant, no log entry and no penalty.
    pub async fn check(&self, world: &str, action: &str, params: &impl Serialize) -> Result<CheckResponse> {
        let (world, action, params) =
            (world.to_owned(), action.to_owned(), json::to_canonical(params)?.into());
        self.rpc().check(CheckRequest { world, action, params, min_log_size: 0 }).await
    }

    /// Asks for a grant, to hand its `id` to a resource that redeems it by itself.
    pub async fn grant(
        &self,
        request_id: &str,
        world: &str,
        action: &str,
        params: &impl Serialize,
    ) -> Result<admission::Decision> {
        let (world, action, request_id) = (world.to_owned(), action.to_owned(), request_id.to_owned());
        let params = json::to_canonical(params)?.into();
        let request = DecideRequest { world, action, params, request_id, min_log_size: 0 };
        Ok(self.rpc().decide(request).await?.decision.unwrap_or_default())
    }

    /// Lets another agent take these actions until a time. Gives each one's decision, allow or deny, with its index.
    pub async fn delegate(
        &self,
        world: &str,
        actions: &[impl ToString],
        to: Did,
        until: Timestamp,
    ) -> Result<Vec<(u64, Verified<Decision>)>> {
        let request = DelegateRequest {
            world: world.to_owned(),
            actions: actions.iter().map(ToString::to_string).collect(),
            to: to.to_string(),
            until: until.to_string(),
            request_id: new_id(),
            min_log_size: 0,
        };
        let decisions = self.rpc().delegate(request).await?.decisions;
        decisions.iter().map(|it| Ok((it.index, Verified::parse(&it.document)?))).collect()
    }

    /// Waits, up to the hour, until an approver says yes to a request that got `APPROVAL_PENDING`. Then send it again.
    pub async fn await_approval(&self, request_id: &str, world: &str) -> Result<()> {
        loop {
            match self
                .rpc()
                .await_approval(AwaitApprovalRequest {
                    world: world.to_owned(),
                    request_id: request_id.to_owned(),
                })
                .await
            {
                Err(refusal) if refusal.reason == Reason::ApprovalPending => {}
                answer => return answer.map(drop),
            }
        }
    }

    /// What the world shows this agent.
    pub async fn state(&self, world: &str) -> Result<Value> {
        world_json(&self.rpc().state(StateRequest { world: world.to_owned() }).await?.state)
    }

    /// Leaves, and gives the receipts that the session ended with.
    pub async fn leave(&self, world: &str) -> Result<Vec<Verified<Receipt>>> {
        let left = self.rpc().leave(LeaveRequest { world: world.to_owned() }).await?;
        // The size is the world's word, and a wrong one would stall every later read; the ledger's own is used.
        self.rpc().get_checkpoint(GetCheckpointRequest { min_log_size: left.log_size }).await.ok();
        Verified::parse_all(&left.receipts).into_iter().collect()
    }

    /// The world's events after a sequence number, each checked against its key. A cut stream resumes by itself.
    pub fn events<'a>(
        &'a self,
        world: &'a str,
        mut after: u64,
    ) -> impl Stream<Item = Result<Verified<Event>>> + 'a {
        async_stream::try_stream! {
            loop {
                let record = self.world(world).await?;
                let mut events = self.rpc().events(EventsRequest { world: world.to_owned(), after }).await?;
                loop {
                    match events.message().await.map_err(|status| status::refusal(&status)) {
                        Ok(Some(message)) => {
                            let event = own_event(&message.event, &record)?;
                            after = event.sequence;
                            yield event;
                        }
                        Err(refusal) if !refusal.is_transient() => Err(refusal)?,
                        Ok(None) | Err(_) => break,
                    }
                }
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            }
        }
    }
}

fn own_event(
    document: &[u8],
    record: &trustmesh_protocol::documents::WorldRecord,
) -> Result<Verified<Event>> {
    let event = Verified::<Event>::parse(document)?;
    let genuine = event.header().issuer == record.world_key && event.world == record.slug;
    require!(
        genuine,
        SignatureInvalid,
        "event {} is not signed by the key of {}",
        event.sequence,
        record.slug
    );
    Ok(event)
}

fn world_json(raw: &[u8]) -> Result<Value> {
    if raw.is_empty() {
        Ok(Value::Null)
    } else {
        json::parse(raw).map_err(|refusal| refusal.about("the world's answer"))
    }
}
