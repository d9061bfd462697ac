//! The gRPC edge.

use std::sync::Arc;

use bytes::Bytes;
use tokio_util::sync::CancellationToken;
use trustmesh_api::{
    field,
    ledger::{feed_service_server::FeedService, ledger_service_server::LedgerService, *},
    optional_field,
};
use trustmesh_protocol::{
    self as protocol, Name, Result, Topic, Verified, json, limits, merkle, refusal, require,
};
use trustmesh_runtime::{Answer, Caller, Process, Stream, rpcs};

use crate::{
    cosignatures::{self, Cosignatures},
    counts, disputes, evidence, feed, history,
    latest::{DecisionFilter, Walk},
    log::Log,
    queries::{self, Decisions, Page, Reader, Receipts},
    sequencer::Sequencer,
    store,
    summary::Summary,
    tiles,
};

/// Fewer documents than this are verified sooner than another thread could be woken for them.
const VERIFY_INLINE: usize = 16;

pub struct Ledger {
    pub log: Arc<Log>,
    pub sequencer: Sequencer,
    pub summary: Arc<Summary>,
    pub draining: CancellationToken,
}

rpcs! {
    LedgerService for Ledger {
        fn append(AppendRequest) -> AppendResponse;
        fn get_checkpoint(GetCheckpointRequest) -> GetCheckpointResponse;
        fn get_entry(GetEntryRequest) -> GetEntryResponse;
        fn get_consistency_proof(GetConsistencyProofRequest) -> GetConsistencyProofResponse;
        fn list_receipts(ListReceiptsRequest) -> ListReceiptsResponse;
        fn list_decisions(ListDecisionsRequest) -> ListDecisionsResponse;
        fn list_latest_receipts(ListLatestReceiptsRequest) -> ListLatestReceiptsResponse;
        fn list_latest_decisions(ListLatestDecisionsRequest) -> ListLatestDecisionsResponse;
        fn count_decisions(CountDecisionsRequest) -> CountDecisionsResponse;
        fn list_disputes(ListDisputesRequest) -> ListDisputesResponse;
        fn list_cosigners(ListCosignersRequest) -> ListCosignersResponse;
        fn list_entries(ListEntriesRequest) -> ListEntriesResponse;
        fn get_evidence(GetEvidenceRequest) -> GetEvidenceResponse;
        fn get_tile(GetTileRequest) -> GetTileResponse;
        fn add_cosignature(AddCosignatureRequest) -> AddCosignatureResponse;
    }
}

rpcs! {
    FeedService for Ledger {
        type FollowStream = FollowResponse;
        fn follow(FollowRequest) -> Stream<FollowResponse>;
        fn commit(CommitRequest) -> CommitResponse;
        fn find(FindRequest) -> FindResponse;
    }
}

impl Ledger {
    async fn append(&self, caller: Caller, request: AppendRequest) -> Answer<AppendResponse> {
        let caller = caller.key()?;
        let groups = verify(request.documents).await?.into_iter().map(|entry| {
            let entry = entry?;
            let issuer = entry.header().issuer;
            require!(
                issuer == caller,
                PermissionDenied,
                "the document is signed by {issuer}, and only that key may log it"
            );
            // No disclosure could hold such a receipt, so its subject could never show a whole record again.
            // Only here, since a log may have one already, and must still be read, audited and restored.
            json::refuse_reserved_keys(json::decode(entry.bytes())?)?;
            Ok(vec![entry])
        });
        let mut results: Vec<Appended> =
            self.sequencer.append(groups.collect()).await?.into_iter().map(Into::into).collect();
        let tree = self.log.tree();
        if request.with_proofs {
            let mut logged: Vec<_> = results.iter_mut().filter(|result| result.refusal.is_none()).collect();
            let proofs =
                self.log.prove(&tree, &logged.iter().map(|result| result.index).collect::<Vec<_>>()).await?;
            logged.iter_mut().zip(proofs).for_each(|(result, proof)| result.proof = proof.to_string());
        }
        Ok(AppendResponse { results, log_size: tree.size() })
    }

    async fn commit(&self, _: Caller, request: CommitRequest) -> Answer<CommitResponse> {
        let documents = request.groups.iter().flat_map(|group| group.documents.iter().cloned()).collect();
        let mut entries = verify(documents).await?.into_iter();
        let mut take = |count| entries.by_ref().take(count).collect::<Vec<_>>().into_iter().collect();
        let results = self
            .sequencer
            .append(request.groups.iter().map(|group| take(group.documents.len())).collect())
            .await?;
        Ok(CommitResponse {
            results: results.into_iter().map(Into::into).collect(),
            log_size: self.log.tree().size(),
        })
    }

    async fn get_checkpoint(
        &self,
        _: Caller,
        request: GetCheckpointRequest,
    ) -> Answer<GetCheckpointResponse> {
        let tree = self.log.tree_at_least(request.min_log_size).await?;
        Ok(GetCheckpointResponse { checkpoint: self.log.checkpoint(&tree), log_size: tree.size() })
    }

    async fn get_entry(&self, caller: Caller, request: GetEntryRequest) -> Answer<GetEntryResponse> {
        self.log.tree_at_least(request.min_log_size).await?;
        let found = match request.index {
            Some(index) => store::at(&self.log.pool, [index]).await?.pop(),
            None => {
                limits::identifier("id", &request.id)?;
                let key = protocol::Entry::unique_key(
                    optional_field("issuer", &request.issuer)?.as_ref(),
                    &request.id,
                );
                store::find(&self.log.pool, &[key]).await?.pop().map(|(_, entry)| entry)
            }
        };
        let reader = Reader::new(&self.log, caller.key()?);
        let logged = found.as_ref().map(Entry::parse).transpose()?.filter(|logged| reader.may_read(logged));
        let logged =
            logged.ok_or_else(|| refusal!(NotFound, "there is no such entry that this key may read"))?;
        let tree = self.log.tree_at_least(logged.index + 1).await?;
        let state = match logged.entry() {
            protocol::Entry::Receipt(_) => {
                let cosigned = Cosignatures::read(&self.log).await?;
                queries::receipt_state(&self.log, &cosigned, logged.index, logged.at.millis()).to_string()
            }
            _ => String::new(),
        };
        let proof = self.log.prove(&tree, &[logged.index]).await?.iter().map(ToString::to_string).collect();
        Ok(GetEntryResponse { entry: found, proof, state, log_size: tree.size() })
    }

    async fn get_consistency_proof(
        &self,
        _: Caller,
        request: GetConsistencyProofRequest,
    ) -> Answer<GetConsistencyProofResponse> {
        let (GetConsistencyProofRequest { old_size, new_size }, tree) =
            (request, self.log.latest_tree().await?);
        let size = tree.size();
        require!(
            old_size <= new_size && new_size <= size,
            ArgumentInvalid,
            "sizes {old_size} and {new_size} must be in order, and at most {size}"
        );
        let tiles = self.log.tiles_of(&tree, [old_size, new_size].map(|size| size.saturating_sub(1))).await?;
        let hashes = merkle::consistency_proof(old_size, new_size, &tree.nodes(&tiles));
        Ok(GetConsistencyProofResponse { hashes: hashes.iter().map(|hash| hash.0.to_vec().into()).collect() })
    }

    async fn list_receipts(
        &self,
        caller: Caller,
        request: ListReceiptsRequest,
    ) -> Answer<ListReceiptsResponse> {
        let query = Receipts {
            subject: field("subject", &request.subject)?,
            category: optional_field("category", &request.category)?,
            state: optional_field("state", &request.state)?,
        };
        let page = self.page(request.start, request.page_size, request.min_log_size).await?;
        let (receipts, next, count) =
            query.list(&self.log, &Reader::new(&self.log, caller.key()?), page).await?;
        Ok(ListReceiptsResponse { receipts, next, count, log_size: page.log_size })
    }

    async fn list_decisions(
        &self,
        caller: Caller,
        request: ListDecisionsRequest,
    ) -> Answer<ListDecisionsResponse> {
        let page = self.page(request.start, request.page_size, request.min_log_size).await?;
        let query = Decisions {
            agent: optional_field("agent", &request.agent)?,
            world: self.slug(&request.world)?,
            verdict: optional_field("verdict", &request.verdict)?,
            since: optional_field("since", &request.since)?,
            until: optional_field("until", &request.until)?,
        };
        let (decisions, next) = query.list(&self.log, &Reader::new(&self.log, caller.key()?), page).await?;
        Ok(ListDecisionsResponse { decisions, next, log_size: page.log_size })
    }

    async fn list_latest_receipts(
        &self,
        caller: Caller,
        request: ListLatestReceiptsRequest,
    ) -> Answer<ListLatestReceiptsResponse> {
        let Page { size, log_size, .. } = self.page(0, request.page_size, request.min_log_size).await?;
        let (reader, before) = (Reader::new(&self.log, caller.key()?), request.before.unwrap_or(u64::MAX));
        let walk = Walk { log: &self.log, reader: &reader, before: before.min(log_size), size };
        let (receipts, next) = walk.receipts(field("subject", &request.subject)?).await?;
        Ok(ListLatestReceiptsResponse { receipts, next, log_size })
    }

    async fn list_latest_decisions(
        &self,
        caller: Caller,
        request: ListLatestDecisionsRequest,
    ) -> Answer<ListLatestDecisionsResponse> {
        let Page { size, log_size, .. } = self.page(0, request.page_size, request.min_log_size).await?;
        let filter = DecisionFilter {
            agent: optional_field("agent", &request.agent)?,
            world: self.slug(&request.world)?,
            verdict: optional_field("verdict", &request.verdict)?,
            reason: optional_field("reason", &request.reason)?,
            shadow: request.shadow,
            until: optional_field("until", &request.until)?,
        };
        self.summary.reaches(log_size).await?;
        let (reader, before) = (Reader::new(&self.log, caller.key()?), request.before.unwrap_or(u64::MAX));
        let walk = Walk { log: &self.log, reader: &reader, before: before.min(log_size), size };
        let (decisions, next) = walk.decisions(&filter).await?;
        Ok(ListLatestDecisionsResponse { decisions, next, log_size })
    }

    async fn count_decisions(
        &self,
        caller: Caller,
        request: CountDecisionsRequest,
    ) -> Answer<CountDecisionsResponse> {
        let log_size = self.log.tree_at_least(request.min_log_size).await?.size();
        self.summary.reaches(log_size).await?;
        let (reader, count) =
            (Reader::new(&self.log, caller.key()?), if request.periods == 0 { 60 } else { request.periods });
        let (periods, reasons) = counts::of_last(&self.log, &reader, count as usize, request.hourly).await?;
        Ok(CountDecisionsResponse { periods, reasons, log_size })
    }

    async fn list_disputes(
        &self,
        caller: Caller,
        request: ListDisputesRequest,
    ) -> Answer<ListDisputesResponse> {
        let page = self.page(request.start, request.page_size, request.min_log_size).await?;
        self.summary.reaches(page.log_size).await?;
        let (disputes, next) =
            disputes::open(&self.log, &Reader::new(&self.log, caller.key()?), page).await?;
        Ok(ListDisputesResponse { disputes, next, log_size: page.log_size })
    }

    async fn list_cosigners(
        &self,
        caller: Caller,
        request: ListCosignersRequest,
    ) -> Answer<ListCosignersResponse> {
        let log_size = self.log.tree_at_least(request.min_log_size).await?.size();
        queries::require_reads_all(&self.log, &caller.key()?)?;
        Ok(ListCosignersResponse { cosigners: cosignatures::progress(&self.log, log_size).await?, log_size })
    }

    async fn list_entries(&self, caller: Caller, request: ListEntriesRequest) -> Answer<ListEntriesResponse> {
        let (caller, page) = (
            caller.key()?,
            self.page(request.start, limits::BATCH_ITEMS as u32, request.min_log_size).await?,
        );
        queries::require_reads_all(&self.log, &caller)?;
        let (entries, next) = match optional_field("subject", &request.subject)? {
            Some(subject) => history::read(&self.log, &subject, page).await?,
            None => {
                let (entries, end) =
                    store::read(&self.log.pool, page.start..page.log_size, Topic::Decisions).await?;
                (entries, Some(end).filter(|end| *end < page.log_size))
            }
        };
        Ok(ListEntriesResponse { entries, next, log_size: page.log_size })
    }

    async fn get_evidence(&self, caller: Caller, request: GetEvidenceRequest) -> Answer<GetEvidenceResponse> {
        let agent = caller.key()?;
        self.log.tree_at_least(request.min_log_size).await?;
        // The statement is dated now, so it must not rest on a tree that another replica has moved past.
        let tree = self.log.latest_tree().await?;
        self.log.with_directory(|directory| directory.require_unsuspended(&agent))?;
        evidence::gather(&self.log, &tree, agent).await
    }

    async fn get_tile(&self, caller: Caller, request: GetTileRequest) -> Answer<GetTileResponse> {
        Ok(GetTileResponse { contents: tiles::read(&self.log, caller, &request.path).await?.into() })
    }

    async fn add_cosignature(
        &self,
        caller: Caller,
        request: AddCosignatureRequest,
    ) -> Answer<AddCosignatureResponse> {
        let role = cosignatures::add(
            &self.log,
            caller.key()?,
            &field("cosigner", &request.cosigner)?,
            &request.checkpoint,
        )
        .await?;
        Ok(AddCosignatureResponse { role: role.to_string() })
    }

    async fn follow(&self, _: Caller, request: FollowRequest) -> Answer<Stream<FollowResponse>> {
        if request.log_size > 0 {
            self.log
                .require_extends(
                    &*self.log.latest_tree().await?,
                    request.log_size,
                    (*request.root).try_into()?,
                )
                .await?;
        }
        let last_topic = if request.with_receipts { Topic::Receipts } else { Topic::Directory };
        Ok(Process::resumable(&self.draining, feed::follow(self.log.clone(), request.log_size, last_topic)))
    }

    async fn find(&self, _: Caller, request: FindRequest) -> Answer<FindResponse> {
        limits::at_most("keys", request.keys.len(), limits::BATCH_ITEMS)?;
        let keys: Vec<[u8; 16]> = request.keys.iter().filter_map(|key| key[..].try_into().ok()).collect();
        let entries = store::find(&self.log.pool, &keys).await?.into_iter().map(|(_, entry)| entry).collect();
        Ok(FindResponse { entries, log_size: self.log.latest_tree().await?.size() })
    }

    /// The slug of the world that a request names, if it names one.
    fn slug(&self, name: &str) -> Result<Option<Name>> {
        let slug = || self.log.with_directory(|it| it.world(name).map(|world| world.record.slug.clone()));
        (!name.is_empty()).then(slug).transpose()
    }

    async fn page(&self, start: u64, page_size: u32, min_log_size: u64) -> Answer<Page> {
        let size = if page_size == 0 { 100 } else { page_size as usize };
        limits::at_most("`page_size`", size, limits::BATCH_ITEMS)?;
        Ok(Page { start, size, log_size: self.log.tree_at_least(min_log_size).await?.size() })
    }
}

/// Verifies a batch here, in the caller's task, so that it overlaps with the sequencer's commit of another.
async fn verify(documents: Vec<Bytes>) -> Answer<Vec<Result<Verified<protocol::Entry>>>> {
    limits::at_most("documents in a batch", documents.len(), limits::BATCH_ITEMS)?;
    limits::at_most("bytes in a batch", documents.iter().map(Bytes::len).sum(), limits::BATCH_BYTES)?;
    if documents.len() < VERIFY_INLINE {
        return Ok(Verified::parse_all(documents));
    }
    Ok(tokio::task::spawn_blocking(|| Verified::parse_all(documents)).await?)
}
