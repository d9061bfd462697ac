//! Every public RPC as a method.

use tonic::Streaming;
use trustmesh_api::{
    DISCLOSURE_MESSAGE_BYTES,
    admission::{admission_service_client::AdmissionServiceClient, *},
    disclosure::{disclosure_service_client::DisclosureServiceClient, *},
    gateway::{gateway_service_client::GatewayServiceClient, *},
    ledger::{ledger_service_client::LedgerServiceClient, *},
    registry::{registry_service_client::RegistryServiceClient, *},
    scoring::{scoring_service_client::ScoringServiceClient, *},
};
use trustmesh_protocol::Result;

use crate::Client;

/// The RPCs of `proto/`, each with the client's login, retries and `min_log_size`.
#[derive(Clone, Copy, Debug)]
pub struct Rpc<'a>(pub(crate) &'a Client);

/// After each RPC come the request's field that waits for the log, and the answer's field that gives its size.
macro_rules! rpcs {
    ($($client:ident { $($rpc:ident($request:ty $(, $min:ident)?) -> ($response:ty $(, $size:ident)?);)+ })+) => {
        impl Rpc<'_> {
            $($(
                #[doc = concat!("See [`", stringify!($client), "::", stringify!($rpc), "`].")]
                pub async fn $rpc(self, request: $request) -> Result<$response> {
                    $(let mut request = request; request.$min = request.$min.max(self.0.log_size());)?
                    let response = self.0.call(request, |channel, request| async {
                        $client::new(channel).max_decoding_message_size(DISCLOSURE_MESSAGE_BYTES).$rpc(request).await
                    });
                    let response = response.await?;
                    $(self.0.observe(response.$size);)?
                    Ok(response)
                }
            )+)+
        }
    };
}

rpcs! {
    GatewayServiceClient {
        announce(AnnounceRequest, min_log_size) -> (AnnounceResponse);
        list_worlds(ListWorldsRequest) -> (ListWorldsResponse);
        join(JoinRequest, min_log_size) -> (JoinResponse, log_size);
        act(ActRequest, min_log_size) -> (ActResponse, log_size);
        decide(DecideRequest, min_log_size) -> (DecideResponse, log_size);
        admit(AdmitRequest, min_log_size) -> (AdmitResponse, log_size);
        state(StateRequest) -> (StateResponse);
        leave(LeaveRequest) -> (LeaveResponse);
        evict(EvictRequest) -> (EvictResponse);
        events(EventsRequest) -> (Streaming<EventsResponse>);
    }
    LedgerServiceClient {
        append(AppendRequest) -> (AppendResponse, log_size);
        get_checkpoint(GetCheckpointRequest, min_log_size) -> (GetCheckpointResponse, log_size);
        get_entry(GetEntryRequest, min_log_size) -> (GetEntryResponse, log_size);
        get_consistency_proof(GetConsistencyProofRequest) -> (GetConsistencyProofResponse);
        list_receipts(ListReceiptsRequest, min_log_size) -> (ListReceiptsResponse, log_size);
        list_decisions(ListDecisionsRequest, min_log_size) -> (ListDecisionsResponse, log_size);
        list_latest_receipts(ListLatestReceiptsRequest, min_log_size) -> (ListLatestReceiptsResponse, log_size);
        list_latest_decisions(ListLatestDecisionsRequest, min_log_size) -> (ListLatestDecisionsResponse, log_size);
        count_decisions(CountDecisionsRequest, min_log_size) -> (CountDecisionsResponse, log_size);
        list_disputes(ListDisputesRequest, min_log_size) -> (ListDisputesResponse, log_size);
        list_cosigners(ListCosignersRequest, min_log_size) -> (ListCosignersResponse, log_size);
        list_entries(ListEntriesRequest, min_log_size) -> (ListEntriesResponse, log_size);
        get_evidence(GetEvidenceRequest, min_log_size) -> (GetEvidenceResponse, log_size);
        get_tile(GetTileRequest) -> (GetTileResponse);
        add_cosignature(AddCosignatureRequest) -> (AddCosignatureResponse);
    }
    RegistryServiceClient {
        submit(SubmitRequest) -> (SubmitResponse, log_size);
        get_world(GetWorldRequest, min_log_size) -> (GetWorldResponse, log_size);
        list_records(ListRecordsRequest, min_log_size) -> (ListRecordsResponse, log_size);
        get_binding(GetBindingRequest, min_log_size) -> (GetBindingResponse, log_size);
        get_directory(GetDirectoryRequest, min_log_size) -> (GetDirectoryResponse, log_size);
    }
    ScoringServiceClient {
        get_reputation(GetReputationRequest, min_log_size) -> (GetReputationResponse, log_size);
        get_trust(GetTrustRequest, min_log_size) -> (GetTrustResponse, log_size);
        list_trust(ListTrustRequest, min_log_size) -> (ListTrustResponse, log_size);
    }
    AdmissionServiceClient {
        check(CheckRequest, min_log_size) -> (CheckResponse, log_size);
        redeem(RedeemRequest) -> (RedeemResponse);
        report(ReportRequest) -> (ReportResponse);
        delegate(DelegateRequest, min_log_size) -> (DelegateResponse, log_size);
        list_approvals(ListApprovalsRequest, min_log_size) -> (ListApprovalsResponse, log_size);
        await_approval(AwaitApprovalRequest) -> (AwaitApprovalResponse, log_size);
        list_seats(ListSeatsRequest, min_log_size) -> (ListSeatsResponse, log_size);
        get_package(GetPackageRequest) -> (GetPackageResponse);
    }
    DisclosureServiceClient {
        verify_disclosure(VerifyDisclosureRequest) -> (VerifyDisclosureResponse);
        verify_document(VerifyDocumentRequest) -> (VerifyDocumentResponse);
    }
}
