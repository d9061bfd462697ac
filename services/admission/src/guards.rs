//! Guards: worlds that ask for a decision on behalf of an agent which has sent them its token.

use trustmesh_api::admission::GuardTerms;
use trustmesh_protocol::{Did, Result, limits, require};
use trustmesh_rules::{Directory, directory::World};

#[derive(Clone, Debug)]
pub struct Guard {
    key: Did,
    /// The idempotency key with which it redeems the grant.
    pub attempt: String,
    /// The index of the only policy that it is known to see enough for; 0 for no policy.
    policy: Option<u64>,
}

impl Guard {
    pub fn parse(GuardTerms { key, attempt, policy }: GuardTerms) -> Result<Self> {
        limits::identifier("attempt", &attempt)?;
        Ok(Self { key: Did::from_bytes(&key)?, attempt, policy })
    }

    /// Comes before any decision, so that an agent is never marked down for what its guard could not see.
    pub fn check(&self, directory: &Directory, world: &World) -> Result<()> {
        require!(
            world.record.world_key == self.key,
            PermissionDenied,
            "only the world's own key asks on an agent's behalf"
        );
        directory.require_unsuspended(&self.key)?;
        let current = world.policy_index().unwrap_or(0);
        require!(
            self.policy.is_none_or(|policy| policy == current),
            StateConflict,
            "the world's policy is now entry {current}"
        );
        Ok(())
    }
}
