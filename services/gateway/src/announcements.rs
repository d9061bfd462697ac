//! Announcements: which worlds are up, checked against what the registry has bound.

use std::{collections::HashSet, sync::atomic::Ordering};

use trustmesh_api::gateway::{AnnounceResponse, AnnouncedWorld};
use trustmesh_protocol::{
    Did, Digest, Duration, Name, Result, Signed, Timestamp, Verified,
    disclosure::CLOCK_SKEW,
    documents::{Announcement, WorldRecord},
    json, refusal, require,
};
use trustmesh_runtime::{Answer, Fault};

use crate::{Gateway, records::Record};

const STALE_AFTER: Duration = Duration::seconds(120);
const OFFLINE_AFTER: Duration = Duration::seconds(300);
/// How old an announcement may be when it arrives.
const MAX_AGE: Duration = Duration::seconds(60);
/// Anyone can make an unverified announcement, so their number is bounded.
const MAX_UNVERIFIED: i64 = 20_000;
/// The states of a world that has announced itself.
pub const LIVENESS: [&str; 4] = ["live", "stale", "offline", "unverified"];

impl Gateway {
    pub async fn hear(&self, document: &[u8], min_log_size: u64) -> Answer<AnnounceResponse> {
        let (announcement, mesh, now) =
            (Verified::<Announcement>::parse(document)?, self.log_key.name(), self.clock.now());
        let (header, world) = (announcement.header(), &announcement.world);
        require!(header.mesh == mesh, MeshMismatch, "`mesh` is {:?}, but this is {mesh}", header.mesh);
        let issued_at = header.issued_at;
        require!(
            (now - MAX_AGE..=now + CLOCK_SKEW).contains(&issued_at),
            DocumentExpired,
            "`issuedAt` {issued_at} is not within 60 s of {now}"
        );

        let (approved, warning) = match self.check_binding(&announcement, min_log_size).await {
            Ok(true) => (Some(true), String::new()),
            Ok(false) => {
                (Some(false), "an admin has yet to approve this record, so no agent can join".to_owned())
            }
            Err(Fault(outage)) if outage.is_transient() => (
                None,
                format!("it could not be checked, as the registry cannot be asked: {}", outage.message),
            ),
            Err(fault) => return Err(fault),
        };
        let digest = digest(&header.issuer, world)?.0;
        if approved.is_none() {
            let room = "SELECT EXISTS (SELECT FROM announcements WHERE digest = $1) OR count(*) < $2 FROM announcements WHERE NOT verified";
            let room: bool =
                sqlx::query_scalar(room).bind(digest).bind(MAX_UNVERIFIED).fetch_one(&self.pool).await?;
            require!(
                room,
                Overloaded,
                "{MAX_UNVERIFIED} announcements already wait for the registry; try again later"
            );
        }
        // A repeat of the same fields keeps what was known of them, so a verified world carries on through an outage.
        let upsert = "INSERT INTO announcements AS known VALUES ($1, $2, $3, $4, $5, $6, $7, $8 IS NOT NULL, coalesce($8, false))
            ON CONFLICT (digest) DO UPDATE SET document = $5, issued_at = $6, seen_at = $7,
                verified = known.verified OR $8 IS NOT NULL, approved = coalesce($8, known.approved)
            WHERE known.issued_at < $6 RETURNING verified";
        let verified: Option<bool> = sqlx::query_scalar(upsert)
            .bind(digest)
            .bind(&*world.slug)
            .bind(&*world.world_id)
            .bind(&*world.category)
            .bind(&announcement.bytes()[..])
            .bind(issued_at.millis())
            .bind(now.millis())
            .bind(approved)
            .fetch_optional(&self.pool)
            .await?;
        let verified = verified.ok_or_else(|| {
            refusal!(DocumentExpired, "this announcement, or a later one, has been heard; sign a new one")
        })?;
        Ok(AnnounceResponse { verified, warning })
    }

    /// Whether the record that the announcement matches is approved.
    async fn check_binding(&self, announcement: &Signed<Announcement>, min_log_size: u64) -> Answer<bool> {
        let (signer, world) = (announcement.header().issuer, &announcement.world);
        let matches = |record: &Record| record.bound == *world && record.bound.world_key == signer;
        let record = match self.records.get(&world.slug, min_log_size, matches).await {
            // A wrong slug is a mismatch like any other, if the `worldId` finds the record.
            Err(unknown) if !unknown.0.is_transient() => {
                self.records.get(&world.world_id, min_log_size, matches).await.or(Err(unknown))?
            }
            record => record?,
        };
        let mut differences = record.bound.differences(world);
        if signer != record.bound.world_key {
            differences.insert(0, format!("it is signed by {signer}, not by the bound `worldKey`"));
        }
        require!(
            differences.is_empty(),
            BindingMismatch,
            "not the registered {}: {}",
            record.bound.slug,
            differences.join("; ")
        );
        Ok(record.approved)
    }

    /// Forgets the announcements of records that have been replaced or rejected. Were one kept, a world's old key
    /// could repeat it during an outage of the registry, and get the world's calls.
    async fn forget_replaced(&self) -> Answer<()> {
        let changed = self.records.changed();
        if self.records.swept.load(Ordering::Relaxed) == changed {
            return Ok(());
        }
        // Read before the records, so that none is held against a list that is older than it.
        let verified = sqlx::query_scalar("SELECT digest FROM announcements WHERE verified");
        let mut replaced: HashSet<[u8; 32]> = Vec::into_iter(verified.fetch_all(&self.pool).await?).collect();
        for record in self.records.all(changed + 1).await? {
            replaced.remove(&digest(&record.world_key, &record)?.0);
        }
        let forget = sqlx::query("DELETE FROM announcements WHERE digest = ANY($1)");
        forget.bind(Vec::from_iter(replaced)).execute(&self.pool).await?;
        self.records.swept.store(changed, Ordering::Relaxed);
        Ok(())
    }

    /// Checks what was announced while the registry was away, and forgets what fails, has gone quiet or was replaced.
    pub async fn check_unverified(&self) -> Answer<()> {
        let quiet = sqlx::query("DELETE FROM announcements WHERE NOT verified AND seen_at < $1");
        quiet.bind((self.clock.now() - OFFLINE_AFTER).millis()).execute(&self.pool).await?;
        self.forget_replaced().await?;
        let waiting = sqlx::query_as(
            "SELECT digest, document FROM announcements WHERE NOT verified ORDER BY seen_at LIMIT 1000",
        );
        let waiting: Vec<([u8; 32], Vec<u8>)> = waiting.fetch_all(&self.pool).await?;
        for (digest, document) in waiting {
            let settle = match self.check_binding(&Signed::parse(&document)?, 0).await {
                Ok(approved) => {
                    sqlx::query("UPDATE announcements SET verified = true, approved = $2 WHERE digest = $1")
                        .bind(digest)
                        .bind(approved)
                }
                Err(outage) if outage.0.is_transient() => return Err(outage),
                Err(_) => {
                    sqlx::query("DELETE FROM announcements WHERE digest = $1 AND NOT verified").bind(digest)
                }
            };
            settle.execute(&self.pool).await?;
        }
        Ok(())
    }

    /// The approved record of a world that is up, and until when it counts as up.
    pub async fn locate(&self, world: &Name, min_log_size: u64) -> Answer<(WorldRecord, Timestamp)> {
        let row: Option<(Vec<u8>, i64)> = match self.records.get(world, min_log_size, |_| true).await {
            Ok(record) => {
                require!(
                    record.approved,
                    WorldNotApproved,
                    "an admin has yet to approve version {} of {world}",
                    record.bound.version
                );
                // The digest covers the signer and every field, so finding the row is the check.
                let find = "WITH checked AS (UPDATE announcements SET verified = true, approved = true WHERE digest = $1 AND NOT approved)
                    SELECT document, seen_at FROM announcements WHERE digest = $1";
                sqlx::query_as(find)
                    .bind(digest(&record.bound.world_key, &record.bound)?.0)
                    .fetch_optional(&self.pool)
                    .await?
            }
            Err(outage) if outage.0.is_transient() => {
                let last = "SELECT document, seen_at FROM announcements WHERE (slug = $1 OR world_id = $1) AND approved ORDER BY seen_at DESC LIMIT 1";
                sqlx::query_as(last).bind(&**world).fetch_optional(&self.pool).await?
            }
            Err(fault) => return Err(fault),
        };
        let (document, seen_at) = row.ok_or_else(|| {
            refusal!(WorldOffline, "{world} has made no verified announcement of its current record")
        })?;
        let seen_at = Timestamp::from_millis(seen_at);
        require!(
            self.clock.now() < seen_at + OFFLINE_AFTER,
            WorldOffline,
            "{world} last announced itself at {seen_at}"
        );
        Ok((Signed::<Announcement>::parse(&document)?.into_parts().1.world, seen_at + OFFLINE_AFTER))
    }

    /// Up to `count` worlds after a slug. An empty filter matches all.
    pub async fn announced(
        &self,
        category: &str,
        liveness: &str,
        after: &str,
        count: usize,
    ) -> Answer<Vec<AnnouncedWorld>> {
        let list = "SELECT document, seen_at, liveness FROM (
                SELECT DISTINCT ON (slug) slug, category, document, seen_at,
                    CASE WHEN NOT verified THEN 'unverified' WHEN seen_at <= $1 THEN 'offline' WHEN seen_at <= $2 THEN 'stale' ELSE 'live' END AS liveness
                FROM announcements WHERE slug > $3 ORDER BY slug, verified DESC, seen_at DESC
            ) AS world WHERE $4 IN ('', category) AND $5 IN ('', liveness) ORDER BY slug LIMIT $6";
        let now = self.clock.now();
        let list =
            sqlx::query_as(list).bind((now - OFFLINE_AFTER).millis()).bind((now - STALE_AFTER).millis());
        let rows: Vec<(Vec<u8>, i64, String)> =
            list.bind(after).bind(category).bind(liveness).bind(count as i64).fetch_all(&self.pool).await?;
        let worlds = rows.into_iter().map(|(document, seen_at, liveness)| {
            let WorldRecord { slug, name, category, agent_card_url, .. } =
                Signed::<Announcement>::parse(&document)?.into_parts().1.world;
            let last_seen = Timestamp::from_millis(seen_at).to_string();
            Ok(AnnouncedWorld {
                slug: slug.to_string(),
                name,
                category: category.to_string(),
                agent_card_url,
                liveness,
                last_seen,
            })
        });
        worlds.collect()
    }
}

fn digest(signer: &Did, world: &WorldRecord) -> Result<Digest> {
    Ok(Digest::of([signer.as_bytes(), json::to_canonical(world)?.as_bytes()]))
}
