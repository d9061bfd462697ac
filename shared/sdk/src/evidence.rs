//! Receipts, their proofs, the scores that they make, and disclosing them.

use bytes::Bytes;
use serde_json::value::RawValue;
use trustmesh_api::{
    ledger::{AppendRequest, GetEntryRequest, GetEvidenceRequest},
    scoring::{GetReputationRequest, Reputation},
};
use trustmesh_protocol::{
    Did, Duration, Result, Signed,
    checkpoint::LogProof,
    disclosure::{Disclosure, ReceiptProof},
    documents::Receipt,
    merkle::Hash,
    refusal, require,
};

use crate::Client;

/// A package is of no use once its statement is too old.
const DISCLOSURE_LIFETIME: Duration = Duration::minutes(5);

impl Client {
    /// Signs and logs one receipt; gives its index.
    pub async fn issue(&self, receipt: Receipt) -> Result<u64> {
        self.append(vec![self.sign(receipt)?.bytes().clone()]).await?.remove(0)
    }

    /// Logs up to 1,000 documents that this key has signed; gives the index or the refusal of each.
    pub async fn append(&self, documents: Vec<Bytes>) -> Result<Vec<Result<u64>>> {
        let count = documents.len();
        let results = self.rpc().append(AppendRequest { documents, with_proofs: false }).await?.results;
        require!(
            results.len() == count,
            Internal,
            "the ledger gave {} results for {count} documents",
            results.len()
        );
        Ok(results.iter().map(|result| result.result()).collect())
    }

    /// The proof that a receipt is logged, checked against the mesh's log key.
    pub async fn prove(&self, receipt: &Signed<Receipt>) -> Result<LogProof> {
        let (issuer, id) = (receipt.header().issuer.to_string(), receipt.header().id.clone());
        let proof: LogProof = self
            .rpc()
            .get_entry(GetEntryRequest { issuer, id, ..Default::default() })
            .await?
            .proof
            .parse()?;
        proof.verify(receipt.leaf_hash(), std::slice::from_ref(self.log_key()))?;
        Ok(proof)
    }

    /// A subject's reputation in one category, with its evidence.
    pub async fn reputation(&self, subject: &Did, category: &str) -> Result<Reputation> {
        let request = GetReputationRequest {
            subject: subject.to_string(),
            category: category.to_owned(),
            ..Default::default()
        };
        let reputation = self.rpc().get_reputation(request).await?.reputations.pop();
        reputation.ok_or_else(|| refusal!(ArgumentInvalid, "`category` must name one"))
    }

    /// This agent's record as a package for one audience: a mesh's name, or `MESH/worlds/SLUG` for a join there.
    pub async fn disclose(&self, audience: &str) -> Result<Signed<Disclosure>> {
        self.sign(self.record_for(audience).await?)
    }

    /// The same with no proofs and no checkpoint. A mesh that does not know this one's log refuses its
    /// checkpoint, so this is the package for a `signed` world there.
    pub async fn disclose_without_proofs(&self, audience: &str) -> Result<Signed<Disclosure>> {
        self.sign(Disclosure { proofs: Vec::new(), checkpoint: None, ..self.record_for(audience).await? })
    }

    async fn record_for(&self, audience: &str) -> Result<Disclosure> {
        let evidence = self.rpc().get_evidence(GetEvidenceRequest::default()).await?;
        let (mut receipts, mut proofs) = (Vec::new(), Vec::new());
        for (receipt, proven) in evidence.receipts.into_iter().enumerate() {
            let entry = proven.entry.unwrap_or_default();
            let hashes = proven
                .hashes
                .iter()
                .map(|hash| Ok(Hash::try_from(&hash[..])?.to_string()))
                .collect::<Result<_>>()?;
            proofs.push(ReceiptProof { receipt, leaf_index: entry.index, hashes });
            receipts.push(raw(&entry.document)?);
        }
        Ok(Disclosure {
            audience: audience.to_owned(),
            expires_at: self.now() + DISCLOSURE_LIFETIME,
            receipts,
            proofs,
            checkpoint: Some(evidence.checkpoint),
            statement: Some(raw(&evidence.statement)?),
        })
    }
}

fn raw(document: &[u8]) -> Result<Box<RawValue>> {
    serde_json::from_slice(document).map_err(|error| refusal!(JsonInvalid, "the ledger's answer: {error}"))
}
