//! The package that an agent brings to a join: what of it counts, and keeping it so that the join can be replayed.

use std::collections::BTreeMap;

use bytes::Bytes;
use trustmesh_api::{
    DISCLOSURE_MESSAGE_BYTES,
    disclosure::{
        VerifyDisclosureRequest, VerifyDisclosureResponse, disclosure_service_client::DisclosureServiceClient,
    },
    optional_field, reason, scoring,
};
use trustmesh_protocol::{
    Did, Digest, Duration, Entry, Refusal, Result, Signed,
    disclosure::Disclosure,
    documents::{DisclosureFacts, DisclosureMode, Policy, Receipt},
    limits,
    note::VerifierKey,
    refusal, require, token,
};
use trustmesh_runtime::Answer;

use crate::{Admission, cases::Case};

/// The bytes that are kept for one agent in a day. Dropped receipts can pad any package to the limit.
const DAILY_BYTES: usize = 4 * limits::DISCLOSURE_BYTES;
/// What the smallest package counts as, which bounds their number.
const LEAST_BYTES: usize = 64 << 10;

#[derive(Debug, Default)]
pub struct Brought {
    pub disclosed: Vec<scoring::Disclosed>,
    pub facts: Option<DisclosureFacts>,
    pub warnings: Vec<reason::Refusal>,
    /// The size of the log that said whose word counts.
    log_size: Option<u64>,
    mode: DisclosureMode,
    kept: Kept,
}

/// What the verifier left of a package.
#[derive(Debug, Default)]
struct Kept {
    receipts: Vec<Signed<Receipt>>,
    /// The unique key of each.
    keys: Vec<[u8; 16]>,
    /// The log whose statement they match.
    complete: Option<VerifierKey>,
}

impl Kept {
    fn of(findings: &VerifyDisclosureResponse) -> Result<Self> {
        let receipts = findings
            .receipts
            .iter()
            .map(|receipt| Signed::<Receipt>::parse(receipt))
            .collect::<Result<Vec<_>>>()?;
        let keys =
            receipts.iter().map(|it| Entry::unique_key(Some(&it.header().issuer), &it.header().id)).collect();
        Ok(Self { receipts, keys, complete: optional_field("complete_in", &findings.complete_in)? })
    }
}

impl Brought {
    /// Adds what became of the package to a denial, which has no field for warnings.
    pub fn explain(&self, denial: Refusal) -> Refusal {
        let Some(DisclosureFacts { counted, warnings: reasons, .. }) = &self.facts else { return denial };
        let mut message = format!("{}; {counted} disclosed receipt(s) counted", denial.message);
        for reason in reasons {
            let first = self.warnings.iter().find(|warning| warning.reason == reason.as_str());
            message.extend(first.map(|warning| format!("; warning {reason}: {}", warning.message)));
        }
        denial.reworded(message)
    }
}

fn mode_of(policy: Option<&Policy>) -> DisclosureMode {
    policy.map(|policy| policy.join.disclosure).unwrap_or_default()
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
        let findings = self.verify_package(agent, world, package, min_log_size).await?;
        // Parsing the largest package would hold up every decision that shares the thread.
        let (kept, findings) = tokio::task::spawn_blocking(move || (Kept::of(&findings), findings)).await?;
        let kept = kept?;
        let (disclosed, mode, log_size) = self.count_disclosed(world, &kept).await?;

        let mut warnings =
            findings.warnings.iter().map(|warning| warning.reason.parse()).collect::<Result<Vec<_>>>()?;
        warnings.sort();
        warnings.dedup();
        let counted = disclosed.iter().map(|it| it.receipts.len() as u32).sum();
        let facts = DisclosureFacts { digest: findings.digest.parse()?, counted, warnings };
        // A package that added nothing is not kept, or anyone could fill the disk with them.
        if counted > 0 {
            self.keep_package(agent, facts.digest, package.clone()).await?;
        }
        Ok(Brought {
            disclosed,
            facts: Some(facts),
            warnings: findings.warnings,
            log_size: Some(log_size),
            mode,
            kept,
        })
    }

    /// Whether a package may count otherwise in the log that its case was measured in, which was read later.
    /// A receipt that was logged here in between, for one, would count twice.
    pub async fn disclosure_overtaken(&self, brought: &Brought, case: &Case) -> Answer<bool> {
        let Some(size) = brought.log_size.filter(|size| *size < case.facts.log_size) else {
            return Ok(false);
        };
        let (disclosed, ..) = self.count_disclosed(&case.world, &brought.kept).await?;
        let changed = disclosed != brought.disclosed || mode_of(case.policy()) != brought.mode;
        self.directory
            .read(case.facts.log_size, |directory, _| Ok(changed || directory.discounted_since(size)))
            .await
    }

    async fn verify_package(
        &self,
        agent: &Did,
        world: &str,
        package: &Bytes,
        min_log_size: u64,
    ) -> Answer<VerifyDisclosureResponse> {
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
        Ok(findings)
    }

    /// The receipts that count, by whose word they count as; under which mode; and as of which size of the log.
    async fn count_disclosed(
        &self,
        world: &str,
        kept: &Kept,
    ) -> Answer<(Vec<scoring::Disclosed>, DisclosureMode, u64)> {
        // A receipt that is logged here counts as that, or not at all if it was voided.
        let (logged_here, log_size) = self.ledger.find(&kept.keys).await?;
        let foreign = kept.receipts.iter().zip(&kept.keys).filter(|(_, key)| !logged_here.contains_key(*key));
        let count = self.directory.read(log_size, |directory, _| {
            let (mode, mut by_issuer) =
                (mode_of(directory.world(world)?.policy()), BTreeMap::<_, Vec<_>>::new());
            for (receipt, _) in foreign {
                if let Some(issuer) = directory.disclosed_as(mode, kept.complete.as_ref(), receipt) {
                    by_issuer.entry(issuer).or_default().push(receipt.bytes().clone());
                }
            }
            let disclosed = by_issuer.into_iter().map(|((issuer, stage), receipts)| scoring::Disclosed {
                issuer: issuer.as_bytes().to_vec().into(),
                stage: stage.to_string(),
                receipts,
            });
            Ok((disclosed.collect(), mode, log_size))
        });
        count.await
    }

    /// Keeps the canonical bytes, which are the ones that have the digest.
    async fn keep_package(&self, agent: &Did, digest: Digest, package: Bytes) -> Answer<()> {
        let canonical = tokio::task::spawn_blocking(move || {
            if Digest::of([&package]) == digest {
                return Ok(package);
            }
            Signed::<Disclosure>::parse(&package).map(|package| package.into_parts().0)
        });
        let canonical = canonical.await??;

        // Joins at the same moment can each see room, and overshoot by what the verifier had in work.
        let now = self.clock.now();
        let used = sqlx::query_scalar(
            "SELECT coalesce(sum(greatest(octet_length(package), $4)), 0)::bigint FROM packages
             WHERE agent = $1 AND kept_at > $2 AND digest <> $3",
        );
        let used = used.bind(agent.as_bytes()).bind((now - Duration::days(1)).millis()).bind(digest.0);
        let used: i64 = used.bind(LEAST_BYTES as i32).fetch_one(&self.pool).await?;
        require!(
            used as usize + canonical.len().max(LEAST_BYTES) <= DAILY_BYTES,
            QuotaExhausted,
            "an agent may bring {} MiB of disclosures in 24 hours; join later, or without one",
            DAILY_BYTES >> 20
        );
        let keep = sqlx::query("INSERT INTO packages VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING");
        let keep = keep.bind(digest.0).bind(&canonical[..]).bind(agent.as_bytes()).bind(now.millis());
        keep.execute(&self.pool).await?;
        Ok(())
    }

    pub async fn package(&self, digest: Digest) -> Answer<Vec<u8>> {
        let package = sqlx::query_scalar("SELECT package FROM packages WHERE digest = $1")
            .bind(digest.0)
            .fetch_optional(&self.pool)
            .await?;
        Ok(package.ok_or_else(|| refusal!(NotFound, "no package is kept under {digest}"))?)
    }
}
