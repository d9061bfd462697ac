//! The package that an agent brings to a join: what of it counts, and keeping it so that the join can be replayed.

use std::collections::BTreeMap;

use bytes::Bytes;
use trustmesh_api::{
    DISCLOSURE_MESSAGE_BYTES,
    disclosure::{VerifyDisclosureRequest, disclosure_service_client::DisclosureServiceClient},
    optional_field, reason, scoring,
};
use trustmesh_protocol::{
    Did, Digest, Entry, Result, Signed,
    documents::{DisclosureFacts, Receipt},
    note::VerifierKey,
    refusal, require, token,
};
use trustmesh_runtime::Answer;

use crate::Admission;

#[derive(Debug, Default)]
pub struct Brought {
    pub disclosed: Vec<scoring::Disclosed>,
    pub facts: Option<DisclosureFacts>,
    pub warnings: Vec<reason::Refusal>,
    /// The size of the log that said whose word counts.
    pub log_size: Option<u64>,
}

impl Admission {
    pub async fn read_disclosure(
        &self,
        agent: &Did,
        world: &str,
        package: &Bytes,
        min_log_size: u64,
    ) -> Answer<Brought> {
        if package.is_empty() {
            return Ok(Brought::default());
        }
        let read = self.directory.read(min_log_size, |directory, _| {
            let request = VerifyDisclosureRequest {
                package: package.clone(),
                log_keys: directory.pinned_logs().iter().map(ToString::to_string).collect(),
                audience: token::world_audience(&self.mesh, &directory.approved_world(world)?.record.slug),
                with_receipts: true,
            };
            directory.require_unsuspended(agent).map(|()| request)
        });
        let mut verifier = DisclosureServiceClient::new(self.verifier.clone())
            .max_decoding_message_size(DISCLOSURE_MESSAGE_BYTES);
        let findings = verifier.verify_disclosure(read.await?).await?.into_inner();
        require!(
            findings.agent == agent.to_string(),
            DisclosureInvalid,
            "the package is {}'s, not the caller's",
            findings.agent
        );

        // A receipt that is logged here counts as that, or not at all if it was voided.
        let kept = findings
            .receipts
            .iter()
            .map(|receipt| Signed::<Receipt>::parse(receipt))
            .collect::<Result<Vec<_>>>()?;
        let keys: Vec<_> = kept
            .iter()
            .map(|receipt| Entry::unique_key(Some(&receipt.header().issuer), &receipt.header().id))
            .collect();
        let (logged_here, log_size) = self.ledger.find(&keys).await?;
        let foreign = kept.iter().zip(&keys).filter(|(_, key)| !logged_here.contains_key(*key));

        let complete: Option<VerifierKey> = optional_field("complete_in", &findings.complete_in)?;
        let sort = self.directory.read(log_size, |directory, log_size| {
            let mode =
                directory.world(world)?.policy().map(|policy| policy.join.disclosure).unwrap_or_default();
            let mut by_issuer = BTreeMap::<_, Vec<_>>::new();
            for (receipt, _) in foreign {
                if let Some(issuer) = directory.disclosed_as(mode, complete.as_ref(), receipt) {
                    by_issuer.entry(issuer).or_default().push(receipt.bytes().clone());
                }
            }
            Ok((by_issuer, log_size))
        });
        let (by_issuer, log_size) = sort.await?;

        let mut warnings =
            findings.warnings.iter().map(|warning| warning.reason.parse()).collect::<Result<Vec<_>>>()?;
        warnings.sort();
        warnings.dedup();
        let counted = by_issuer.values().map(|receipts| receipts.len() as u32).sum();
        let facts = DisclosureFacts { digest: findings.digest.parse()?, counted, warnings };
        // A package that added nothing is not kept, or anyone could fill the disk with them.
        if counted > 0 {
            let keep = sqlx::query("INSERT INTO packages VALUES ($1, $2) ON CONFLICT DO NOTHING");
            keep.bind(facts.digest.0).bind(&package[..]).execute(&self.pool).await?;
        }
        let disclosed = by_issuer.into_iter().map(|((issuer, stage), receipts)| scoring::Disclosed {
            issuer: issuer.as_bytes().to_vec().into(),
            stage: stage.to_string(),
            receipts,
        });
        Ok(Brought {
            disclosed: disclosed.collect(),
            facts: Some(facts),
            warnings: findings.warnings,
            log_size: Some(log_size),
        })
    }

    pub async fn package(&self, digest: Digest) -> Answer<Vec<u8>> {
        let package = sqlx::query_scalar("SELECT package FROM packages WHERE digest = $1")
            .bind(digest.0)
            .fetch_optional(&self.pool)
            .await?;
        Ok(package.ok_or_else(|| refusal!(NotFound, "no package is kept under {digest}"))?)
    }
}
