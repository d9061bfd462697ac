//! What operators and admins do: register worlds, approve them, and change who is who.

use trustmesh_api::{
    gateway::{AnnounceRequest, AnnounceResponse},
    registry::{GetWorldRequest, SubmitRequest},
};
use trustmesh_protocol::{
    Body, Key, Result, Signed,
    documents::{Announcement, Registration, Stage, WorldApproval, WorldRecord},
};

use crate::{Client, new_id};

impl Client {
    /// Signs and logs one change, such as a policy, a role, a suspension or an approval; gives its index.
    pub async fn submit(&self, change: impl Body) -> Result<u64> {
        Ok(self.rpc().submit(SubmitRequest { document: self.sign(change)?.bytes().clone() }).await?.index)
    }

    /// Has the world's key sign its record, and countersigns that as its operator.
    pub async fn register_world(&self, world_key: &Key, record: WorldRecord) -> Result<u64> {
        self.submit(Registration {
            record: Signed::sign(world_key, self.now(), &new_id(), self.mesh(), record)?,
        })
        .await
    }

    /// Approves the version of a record that the caller has looked at.
    pub async fn approve_world(&self, record: &WorldRecord, stage: Stage) -> Result<u64> {
        self.submit(WorldApproval {
            world: record.slug.clone(),
            world_key: record.world_key,
            version: record.version,
            stage,
        })
        .await
    }

    /// A world's current record, by its slug or its `worldId`.
    pub async fn world(&self, world: &str) -> Result<WorldRecord> {
        let found =
            self.rpc().get_world(GetWorldRequest { world: world.to_owned(), min_log_size: 0 }).await?;
        Ok(Signed::<WorldRecord>::parse(&found.world.unwrap_or_default().record)?.into_parts().1)
    }

    /// Announces a world as up, signed by this client's key.
    pub async fn announce(&self, world: WorldRecord) -> Result<AnnounceResponse> {
        let announcement = self.sign(Announcement { world })?.bytes().clone();
        self.rpc().announce(AnnounceRequest { announcement, min_log_size: 0 }).await
    }
}
