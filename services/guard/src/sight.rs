//! Whether the guard sees enough to enforce the world's policy. Where it does not, the action is closed.

use std::sync::Arc;

use parking_lot::RwLock;
use trustmesh_api::registry::{GetWorldRequest, GetWorldResponse};
use trustmesh_protocol::{
    Name, Reason, Result, Signed,
    documents::{ActionRule, Policy, WorldRecord},
    require,
};
use trustmesh_sdk::Client;

/// The policy as the guard last read it.
#[derive(Debug)]
pub struct Sight {
    client: Client,
    world: WorldRecord,
    sees_outcomes: bool,
    /// Its index in the log, and the policy; 0 while there is none.
    known: RwLock<(u64, Option<Arc<Policy>>)>,
}

impl Sight {
    pub fn new(client: Client, world: WorldRecord, sees_outcomes: bool) -> Self {
        Self { client, world, sees_outcomes, known: RwLock::default() }
    }

    /// Refuses a policy that asks too much of any of these actions, each with whether its body goes unread.
    pub async fn require_enough(&self, actions: Vec<(&str, bool)>) -> Result<()> {
        if self.sees_outcomes && actions.iter().all(|(_, body_unread)| !body_unread) {
            return Ok(());
        }
        while let Err(refusal) = self.refresh().await {
            if !refusal.is_transient() {
                return Err(refusal);
            }
            tracing::info!(%refusal, "waiting to read the policy");
        }
        actions.into_iter().try_for_each(|(action, body_unread)| self.suffices(action, body_unread).map(drop))
    }

    /// The policy under which alone the action may be decided; `None` if the guard sees enough for any.
    pub async fn terms(&self, action: &str, body_unread: bool) -> Result<Option<u64>> {
        if self.sees_outcomes && !body_unread {
            return Ok(None);
        }
        // A refusal must not outlast the policy that caused it.
        if let Ok(index) = self.suffices(action, body_unread) {
            return Ok(Some(index));
        }
        self.refresh().await?;
        self.suffices(action, body_unread).map(Some)
    }

    /// Reads the latest policy.
    pub async fn refresh(&self) -> Result<()> {
        self.client.rpc().get_checkpoint(Default::default()).await?;
        let request = GetWorldRequest { world: self.world.slug.to_string(), min_log_size: 0 };
        let found = match self.client.rpc().get_world(request).await {
            Err(refusal) if refusal.reason == Reason::WorldUnknown => GetWorldResponse::default(),
            found => found?,
        };
        let policy = found.policy_index.map(|_| Signed::<Policy>::parse(&found.policy)).transpose()?;
        *self.known.write() = (found.policy_index.unwrap_or(0), policy.map(|it| Arc::new(it.into_parts().1)));
        Ok(())
    }

    fn suffices(&self, action: &str, body_unread: bool) -> Result<u64> {
        let (index, policy) = self.known.read().clone();
        let Some(rule) = policy.as_ref().and_then(|policy| policy.actions.get(action)) else {
            return Ok(index);
        };
        require!(
            !body_unread || (rule.limits.is_empty() && rule.approvers.is_empty()),
            PolicyInvalid,
            "the policy gives {action:?} `limits` or `approvers`, but the guard cannot read the request's body; \
             it needs a `body` of json, form or none, and a `front` that shows the body"
        );
        require!(
            self.sees_outcomes || !self.counts_outcomes(rule),
            PolicyInvalid,
            "the `issuers` or `categories` of {action:?} count how calls to this world ended, which a proxy that \
             asks does not show; it needs `front = \"http\"`"
        );
        Ok(index)
    }

    fn counts_outcomes(&self, rule: &ActionRule) -> bool {
        let from_here = rule.issuers.as_ref().map(|issuers| issuers.contains(&self.world.world_key));
        let of_execution = rule.categories.as_ref().map(|categories| categories.contains(&Name::EXECUTION));
        // One of the two asks for them by name, and neither shuts them out.
        from_here.or(of_execution).is_some() && from_here != Some(false) && of_execution != Some(false)
    }
}
