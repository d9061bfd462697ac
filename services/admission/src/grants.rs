//! Grants: redeeming each once, and recording how it ended.

use bytes::Bytes;
use foldhash::HashMap;
use trustmesh_api::admission::{Outcome, RedeemResponse, ReportRequest};
use trustmesh_protocol::{Did, Name, Result, limits, refusal, require};
use trustmesh_rules::Conduct;
use trustmesh_runtime::{Answer, outbox::Outbox, postgres};

use crate::{Admission, decisions::Decided, seats};

/// New rows of `grants`, column by column.
type Columns<'a> = (Vec<&'a str>, Vec<&'a [u8; 32]>, Vec<&'a str>, Vec<&'a [u8]>, Vec<bool>);

/// An attempt to spend a grant.
#[derive(Debug)]
pub struct Redemption<'a> {
    pub decided: &'a Decided,
    pub by: Redeemer<'a>,
}

/// Who spends a grant. The gateway and a guard carry the action, for an agent that may be asking again.
#[derive(Clone, Copy, Debug)]
pub enum Redeemer<'a> {
    /// The resource itself.
    Resource { idempotency_key: &'a str },
    /// All of its attempts count as one, since the world gives one result for a request id.
    Gateway,
    /// Only one of its attempts acts. The others learn how that one ended.
    Guard { attempt: &'a str },
}

impl<'a> Redeemer<'a> {
    /// What the grant's row keeps of it. Only the gateway's is empty.
    fn key(self) -> &'a [u8] {
        match self {
            Self::Resource { idempotency_key: key } | Self::Guard { attempt: key } => key.as_bytes(),
            Self::Gateway => &[],
        }
    }
}

impl Admission {
    /// Whether each decision is a grant that holds now, in a log of at least `log_size`; and if so, whether
    /// it can earn a receipt.
    pub async fn holding(&self, decisions: &[&Decided], log_size: u64) -> Answer<Vec<Result<bool>>> {
        let held = seats::Query::of(decisions.iter().flat_map(|decided| decided.seats()));
        let held = held.run(&self.seats).await?;
        let log_size = if decisions.iter().all(|decided| decided.fresh) { 0 } else { log_size };
        let read = self.directory.read(log_size, |directory, _| {
            let now = self.clock.now();
            let holds = |decided: &&Decided| {
                let decision = &decided.decision;
                let ends = decided
                    .ends(directory, held.in_world(&decision.world), now)
                    .map_err(|refusal| decided.cite(refusal))?;
                require!(
                    now <= ends,
                    GrantExpired,
                    "the grant ended at {ends}; ask again under a new request id"
                );
                Ok(Conduct::is_recorded(decision, &directory.world(&decision.world)?.record.category))
            };
            Ok(decisions.iter().map(holds).collect())
        });
        read.await
    }

    /// Spends grants. The insert settles every race: of all attempts on one grant, only one adds the row.
    pub async fn redeem_all(
        &self,
        redemptions: &[Redemption<'_>],
        log_size: u64,
    ) -> Answer<Vec<Result<RedeemResponse>>> {
        if redemptions.is_empty() {
            return Ok(Vec::new());
        }
        let holding =
            self.holding(&redemptions.iter().map(|it| it.decided).collect::<Vec<_>>(), log_size).await?;
        let rows = redemptions.iter().zip(&holding).filter_map(|(Redemption { decided, by }, holds)| {
            let decision = &decided.decision;
            Some((&*decided.id, decision.agent.as_bytes(), &*decision.world, by.key(), *holds.as_ref().ok()?))
        });
        // Only the first attempt on a grant is sent, so that the row's key is that of the one which is told so.
        let mut sent = foldhash::HashSet::default();
        let (ids, agents, worlds, keys, earns): Columns<'_> = rows.filter(|row| sent.insert(row.0)).collect();
        // In the order of their ids, so that two batches cannot deadlock.
        let insert = "INSERT INTO grants SELECT * FROM unnest($1::text[], $2::bytea[], $3::text[], $4::bytea[], $5::boolean[]) ORDER BY 1
            ON CONFLICT DO NOTHING RETURNING id";
        let insert = sqlx::query_scalar(insert).bind(ids).bind(agents).bind(worlds).bind(keys).bind(earns);
        let mut first: foldhash::HashSet<String> = insert.fetch_all(&self.pool).await?.into_iter().collect();
        let first: Vec<_> = redemptions
            .iter()
            .zip(&holding)
            .map(|(it, holds)| holds.is_ok() && first.remove(&it.decided.id))
            .collect();

        let others =
            redemptions.iter().zip(&first).filter(|(it, first)| !**first && it.decided.could_be_redeemed());
        let spent = self.spent(others.map(|(it, _)| &*it.decided.id).collect()).await?;
        let results = redemptions.iter().zip(holding).zip(first).map(|((it, holds), first)| {
            let Some((key, outcome, result)) = spent.get(&it.decided.id).filter(|_| !first) else {
                return holds.map(|_| RedeemResponse { first, ..RedeemResponse::default() });
            };
            let reported = *outcome != Outcome::Unspecified as i32;
            require!(
                key == it.by.key() || (reported && matches!(it.by, Redeemer::Guard { .. })),
                GrantRedeemed,
                "the grant has been redeemed by another attempt"
            );
            // Carrying it again could act for the first time, which only a grant that still holds may do.
            if !reported && !matches!(it.by, Redeemer::Resource { .. }) {
                holds.map_err(|refusal| refusal.about("the first try's outcome is unknown"))?;
            }
            Ok(RedeemResponse { first: false, outcome: *outcome, result: result.clone() })
        });
        Ok(results.collect())
    }

    async fn spent(&self, ids: Vec<&str>) -> Answer<HashMap<String, (Vec<u8>, i32, Bytes)>> {
        if ids.is_empty() {
            return Ok(HashMap::default());
        }
        let query =
            sqlx::query_as("SELECT id, idempotency_key, outcome, result FROM grants WHERE id = ANY($1)")
                .bind(ids);
        let rows: Vec<(String, Vec<u8>, i32, Vec<u8>)> = query.fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(id, key, outcome, result)| (id, (key, outcome, result.into()))).collect())
    }

    /// The world and the outcome of a redeemed grant.
    pub async fn redeemed(&self, id: &str) -> Answer<(Name, i32)> {
        let query =
            sqlx::query_as("SELECT world, outcome FROM grants WHERE id = $1").bind(id.replace('\0', ""));
        let row: Option<(String, i32)> = query.fetch_optional(&self.pool).await?;
        let (world, outcome) =
            row.ok_or_else(|| refusal!(NotFound, "no grant with the `id` {id:?} has been redeemed"))?;
        Ok((world.parse()?, outcome))
    }

    /// Records the first outcome of each grant, and its receipt in the same transaction.
    pub async fn report_all(&self, reports: &[ReportRequest]) -> Answer<()> {
        for report in reports {
            require!(
                report.outcome() != Outcome::Unspecified,
                ArgumentInvalid,
                "`outcome` must say how the action ended"
            );
            limits::at_most("bytes of `result`", report.result.len(), limits::PARAMS_BYTES)?;
        }
        let (ids, outcomes, results): (Vec<&str>, Vec<i32>, Vec<&[u8]>) =
            reports.iter().map(|it| (&*it.decision_id, it.outcome, &it.result[..])).collect();
        let record = "UPDATE grants SET outcome = report.outcome, result = report.result
            FROM unnest($1::text[], $2::integer[], $3::bytea[]) AS report (id, outcome, result)
            WHERE grants.id = report.id AND grants.id = ANY($1) AND grants.outcome = 0
            RETURNING grants.id, agent, world, report.outcome, earns_receipt";
        let mut transaction = postgres::begin(&self.pool).await?;
        let recorded: Vec<(String, [u8; 32], String, i32, bool)> = sqlx::query_as(record)
            .bind(ids)
            .bind(outcomes)
            .bind(results)
            .fetch_all(&mut *transaction)
            .await?;
        let mut receipts = Vec::new();
        for (id, agent, world, outcome, earns_receipt) in recorded {
            let conduct = match Outcome::try_from(outcome) {
                Ok(Outcome::Done) if earns_receipt => Conduct::Clean,
                Ok(Outcome::AgentFault) if earns_receipt => Conduct::Failed,
                _ => continue,
            };
            receipts.push(self.sign_receipt(conduct, &id, Did::from_bytes(&agent)?, world.parse()?)?);
        }
        Outbox::write(&mut transaction, &receipts.iter().map(|receipt| &receipt[..]).collect::<Vec<_>>())
            .await?;
        transaction.commit().await?;
        self.outbox.wake();
        Ok(())
    }
}
