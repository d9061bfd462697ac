//! The gRPC edge.

use std::sync::Arc;

use bytes::Bytes;
use tokio_util::sync::CancellationToken;
use trustmesh_api::{
    field,
    ledger::{
        CommitRequest, GetEntryRequest, Group, feed_service_client::FeedServiceClient,
        ledger_service_client::LedgerServiceClient,
    },
    optional_field,
    registry::{registry_service_server::RegistryService, watch_service_server::WatchService, *},
};
use trustmesh_protocol::{
    Did, Digest, Entry, Key, Name, Signed, Verified,
    documents::{Identity, Ownership},
    limits, refusal, require,
    wallet::{self, Claim, Wallet},
};
use trustmesh_rules::{Directory, directory};
use trustmesh_runtime::{Answer, Caller, Clock, Link, Process, Stream, follower::Follower, page, rpcs};

use crate::chain::Chains;

pub struct Registry {
    pub key: Key,
    pub clock: Clock,
    pub ledger: Link,
    pub chains: Chains,
    pub directory: Arc<Follower<Directory>>,
    pub draining: CancellationToken,
}

rpcs! {
    RegistryService for Registry {
        fn submit(SubmitRequest) -> SubmitResponse;
        fn get_world(GetWorldRequest) -> GetWorldResponse;
        fn list_records(ListRecordsRequest) -> ListRecordsResponse;
        fn get_binding(GetBindingRequest) -> GetBindingResponse;
        fn get_directory(GetDirectoryRequest) -> GetDirectoryResponse;
    }
}

rpcs! {
    WatchService for Registry {
        type WatchWorldsStream = WatchWorldsResponse;
        fn watch_worlds(WatchWorldsRequest) -> Stream<WatchWorldsResponse>;
    }
}

impl Registry {
    async fn submit(&self, caller: Caller, request: SubmitRequest) -> Answer<SubmitResponse> {
        let entry = Signed::<Entry>::parse(&request.document)?;
        let issuer = entry.header().issuer;
        require!(
            issuer == caller.key()?,
            PermissionDenied,
            "the document is signed by {issuer}, and only that key may submit it"
        );
        let document = match entry.body() {
            Entry::Identity(identity) if matches!(identity.claim, Claim::Token { .. }) => {
                let claim = Verified::<Identity>::parse(entry.bytes())?;
                if let Some(index) = self.already_bound(issuer, &claim).await? {
                    return Ok(SubmitResponse { index, log_size: index + 1 });
                }
                self.read_ownership(claim).await?
            }
            _ => entry.bytes().clone(),
        };
        let groups = vec![Group { documents: vec![document] }];
        let committed =
            FeedServiceClient::new(self.ledger.clone()).commit(CommitRequest { groups }).await?.into_inner();
        let result =
            committed.results.first().ok_or_else(|| refusal!(Internal, "the ledger gave no result"))?;
        Ok(SubmitResponse { index: result.result()?, log_size: committed.log_size })
    }

    /// The entry that wraps this very claim, so that a retry gets its first index as with any other document.
    async fn already_bound(&self, agent: Did, claim: &Verified<Identity>) -> Answer<Option<u64>> {
        let (issuer, id) = (self.key.did().to_string(), ownership_id(claim));
        match self.entry(agent, GetEntryRequest { issuer, id, ..Default::default() }).await {
            Err(fault) if fault.0.reason == trustmesh_protocol::Reason::NotFound => Ok(None),
            found => Ok(found?.entry.map(|entry| entry.index)),
        }
    }

    async fn read_ownership(&self, claim: Verified<Identity>) -> Answer<Bytes> {
        let Claim::Token { chain, registry, token } = claim.claim else { return Ok(claim.bytes().clone()) };
        // A signature that could prove nothing is not worth a call to the node.
        Wallet::recover(
            &wallet::binding_message(&claim.header().mesh, &claim.header().issuer),
            &claim.wallet_signature,
        )?;
        let (owner, block) = self.chains.owner_of(chain, registry, token.to_be_bytes()).await?;
        let (id, mesh) = (ownership_id(&claim), claim.header().mesh.clone());
        let ownership = Ownership { identity: claim.into_signed(), owner, block };
        Ok(Signed::sign(&self.key, self.clock.now(), &id, &mesh, ownership)?.bytes().clone())
    }

    async fn entry(
        &self,
        agent: Did,
        request: GetEntryRequest,
    ) -> Answer<trustmesh_api::ledger::GetEntryResponse> {
        Ok(LedgerServiceClient::new(self.ledger.clone())
            .get_entry(Caller(Some(agent)).request(request))
            .await?
            .into_inner())
    }

    async fn get_world(&self, _: Caller, request: GetWorldRequest) -> Answer<GetWorldResponse> {
        let read = self.directory.read(request.min_log_size, |directory, log_size| {
            let world = directory.world(&request.world)?;
            let policy = world.policy.as_ref().map(|(_, policy)| policy.bytes().clone()).unwrap_or_default();
            Ok(GetWorldResponse {
                world: Some(describe(directory, world)),
                policy,
                policy_index: world.policy_index(),
                log_size,
            })
        });
        read.await
    }

    async fn list_records(&self, _: Caller, request: ListRecordsRequest) -> Answer<ListRecordsResponse> {
        let category: Option<Name> = optional_field("category", &request.category)?;
        let read = self.directory.read(request.min_log_size, |directory, log_size| {
            let worlds = directory.worlds_after(&request.after);
            let worlds =
                worlds.filter(|world| category.as_ref().is_none_or(|it| world.record.category == *it));
            let (worlds, more) = page(worlds, limits::BATCH_ITEMS, |world| world.record.bytes().len());
            let next = worlds.last().filter(|_| more).map(|last| last.record.slug.to_string());
            Ok(ListRecordsResponse {
                worlds: worlds.into_iter().map(|world| describe(directory, world)).collect(),
                next,
                log_size,
            })
        });
        read.await
    }

    async fn get_binding(&self, _: Caller, request: GetBindingRequest) -> Answer<GetBindingResponse> {
        let agent = field("agent", &request.agent)?;
        let read = self.directory.read(request.min_log_size, |directory, _| {
            directory
                .binding(&agent)
                .copied()
                .ok_or_else(|| refusal!(NotFound, "{agent} has proven no wallet"))
        });
        let binding = read.await?;
        let found =
            self.entry(agent, GetEntryRequest { index: Some(binding.index), ..Default::default() }).await?;
        Ok(GetBindingResponse {
            wallet: binding.wallet.to_string(),
            entry: found.entry,
            proof: found.proof,
            log_size: found.log_size,
        })
    }

    async fn get_directory(
        &self,
        caller: Caller,
        request: GetDirectoryRequest,
    ) -> Answer<GetDirectoryResponse> {
        let read = self.directory.read(request.min_log_size, |directory, log_size| {
            require!(
                directory.reads_all(&caller.key()?),
                PermissionDenied,
                "only admins and auditors read the directory"
            );
            let issuers = directory.issuers().map(|issuer| Issuer {
                key: issuer.key.to_string(),
                categories: issuer.categories.iter().map(ToString::to_string).collect(),
                stage: issuer.stage.to_string(),
                revoked_since: issuer.revoked,
            });
            let (keys, wallets) = directory.suspensions();
            let mut answer = GetDirectoryResponse {
                roles: directory
                    .roles()
                    .map(|(role, key)| RoleHolder { key: key.to_string(), role: role.to_string() })
                    .collect(),
                issuers: issuers.collect(),
                peers: directory
                    .peers()
                    .map(|(key, stage)| Peer { log_key: key.to_string(), stage: stage.to_string() })
                    .collect(),
                suspended: keys.map(ToString::to_string).chain(wallets.map(ToString::to_string)).collect(),
                log_size,
            };
            answer.issuers.sort_by(|a, b| a.key.cmp(&b.key));
            answer.suspended.sort();
            Ok(answer)
        });
        read.await
    }

    async fn watch_worlds(&self, _: Caller, _: WatchWorldsRequest) -> Answer<Stream<WatchWorldsResponse>> {
        let directory = self.directory.clone();
        let changes = async_stream::try_stream! {
            let mut told = None;
            loop {
                let (changed, log_size) = directory.read(0, |directory, size| Ok((directory.worlds_changed(), size))).await?;
                if told.replace(changed) != Some(changed) {
                    yield WatchWorldsResponse { changed };
                }
                directory.reaches(log_size + 1).await;
            }
        };
        Ok(Process::resumable(&self.draining, changes))
    }
}

fn ownership_id(claim: &Verified<Identity>) -> String {
    Digest::of([claim.bytes()]).to_string()
}

fn describe(directory: &Directory, world: &directory::World) -> World {
    let stage =
        world.issuer.and_then(|issuer| directory.issuer(&issuer)).map(|issuer| issuer.stage.to_string());
    World { record: world.record.bytes().clone(), approved: world.approved, stage: stage.unwrap_or_default() }
}
