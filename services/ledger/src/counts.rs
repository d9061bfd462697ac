//! How many decisions there have been of late, by time and by reason.

use trustmesh_api::ledger::{Period, ReasonCount};
use trustmesh_protocol::{limits, require};
use trustmesh_runtime::Answer;

use crate::{
    log::Log,
    queries::Reader,
    summary::{HOUR, MINUTE},
};

/// A week of hours.
const MAX_PERIODS: usize = 168;

const BY_PERIOD: &str = "SELECT start,
        coalesce(sum(count) FILTER (WHERE verdict = 'allow'), 0)::bigint,
        coalesce(sum(count) FILTER (WHERE verdict = 'deny' AND NOT shadow), 0)::bigint,
        coalesce(sum(count) FILTER (WHERE verdict = 'pending' AND NOT shadow), 0)::bigint,
        coalesce(sum(count) FILTER (WHERE shadow), 0)::bigint
    FROM counts WHERE period = $1 AND start >= $2 AND ($3::text[] IS NULL OR world = ANY($3)) GROUP BY start";

const BY_REASON: &str = "SELECT world, verdict, reason, shadow, sum(count)::bigint, max(latest)
    FROM counts WHERE period = $1 AND start >= $2 AND ($3::text[] IS NULL OR world = ANY($3)) AND verdict <> 'allow'
    GROUP BY 1, 2, 3, 4 ORDER BY 5 DESC, 6 DESC LIMIT $4";

/// The last so many minutes or hours, the present one among them, in the worlds whose decisions `reader` may read.
pub async fn of_last(
    log: &Log,
    reader: &Reader,
    count: usize,
    hourly: bool,
) -> Answer<(Vec<Period>, Vec<ReasonCount>)> {
    limits::at_most("`periods`", count, MAX_PERIODS)?;
    let worlds = reader.only_worlds();
    require!(
        worlds.is_none_or(|worlds| !worlds.is_empty()),
        PermissionDenied,
        "decisions are counted for worlds, their operators, admins and auditors"
    );
    let period = if hourly { HOUR } else { MINUTE };
    let first = (log.now().millis() / period + 1 - count as i64) * period;

    let mut periods: Vec<_> =
        (0..count as i64).map(|nth| Period { start: first + nth * period, ..Period::default() }).collect();
    let rows =
        sqlx::query_as::<_, (i64, i64, i64, i64, i64)>(BY_PERIOD).bind(period).bind(first).bind(worlds);
    for (start, allowed, denied, pending, shadowed) in rows.fetch_all(&log.pool).await? {
        let [allowed, denied, pending, shadowed] = [allowed, denied, pending, shadowed].map(|it| it as u64);
        if let Some(found) = periods.get_mut(((start - first) / period) as usize) {
            *found = Period { start, allowed, denied, pending, shadowed };
        }
    }

    let rows = sqlx::query_as::<_, (String, String, String, bool, i64, i64)>(BY_REASON).bind(period);
    let rows = rows.bind(first).bind(worlds).bind(limits::BATCH_ITEMS as i64).fetch_all(&log.pool).await?;
    let reasons = rows.into_iter().map(|(world, verdict, reason, shadow, count, latest)| ReasonCount {
        world,
        verdict,
        reason,
        shadow,
        count: count as u64,
        latest: latest as u64,
    });
    Ok((periods, reasons.collect()))
}
