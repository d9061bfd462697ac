//! Seats: who is in which world.

use foldhash::HashMap;
use sqlx::PgPool;
use trustmesh_protocol::{
    Did, Name,
    documents::{GroupBy, JoinRule, Mode, SeatFacts},
    wallet::Wallet,
};
use trustmesh_rules::directory::Binding;
use trustmesh_runtime::{Answer, postgres::Warm};

/// One agent's place in one world.
#[derive(Clone, Copy, Debug)]
pub struct Seat<'a> {
    pub world: &'a Name,
    pub agent: &'a Did,
}

/// Whether counting the seats also reserves one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reserve {
    No,
    IfThereIsRoom,
    Regardless,
}

impl Seat<'_> {
    /// The seats that others hold, and whether this one was held already. `reserve_seat` has the argument.
    pub async fn count(
        self,
        pool: &PgPool,
        rule: &JoinRule,
        binding: Option<Binding>,
        reserve: Reserve,
    ) -> Answer<(SeatFacts, bool)> {
        let (world, wallet, seated): (i64, i64, bool) =
            sqlx::query_as("SELECT * FROM reserve_seat($1, $2, $3, $4, $5, $6, $7, $8, $9)")
                .bind(&**self.world)
                .bind(self.agent.as_bytes())
                .bind(binding.map(|binding| binding.wallet.0))
                .bind(binding.and_then(|binding| binding.registry).map(|registry| registry.0))
                .bind(rule.group_by == GroupBy::Registry)
                .bind(rule.max_agents_per_wallet.map(i64::from))
                .bind(rule.max_agents.map(i64::from))
                .bind(reserve != Reserve::No)
                .bind(reserve == Reserve::Regardless)
                .fetch_one(pool)
                .await?;
        Ok((SeatFacts { world: world as u32, wallet: wallet as u32 }, seated))
    }

    /// Turns the reservation into a seat, now that the decision at `index` is logged. False if it had lapsed.
    /// A seat that was held already stays what it was, since only a reservation was counted under the world's lock.
    pub async fn confirm(self, pool: &PgPool, index: u64, only_in_shadow: bool) -> Answer<bool> {
        let confirm = "UPDATE seats SET since = coalesce(since, $3), latest = greatest(latest, $3),
            shadow = CASE WHEN since IS NULL THEN $4 ELSE shadow END WHERE world = $1 AND agent = $2 AND NOT vacated";
        let confirm = sqlx::query(confirm).bind(&**self.world).bind(self.agent.as_bytes());
        Ok(confirm.bind(index as i64).bind(only_in_shadow).execute(pool).await?.rows_affected() > 0)
    }

    /// Drops the reservation, unless it is a seat.
    pub async fn cancel(self, pool: &PgPool) -> Answer<()> {
        let cancel = sqlx::query("DELETE FROM seats WHERE world = $1 AND agent = $2 AND since IS NULL");
        cancel.bind(&**self.world).bind(self.agent.as_bytes()).execute(pool).await?;
        Ok(())
    }

    /// Frees the seat, unless its agent has joined again since the decision at `joined`. A suspended agent's
    /// seat goes on counting against its wallet, so a fresh key gains nothing.
    pub async fn release(self, pool: &PgPool, joined: Option<u64>, suspended: bool) -> Answer<bool> {
        let release = match suspended {
            true => {
                "UPDATE seats SET vacated = true WHERE world = $1 AND agent = $2 AND latest <= $3 AND NOT vacated"
            }
            false => "DELETE FROM seats WHERE world = $1 AND agent = $2 AND latest <= $3",
        };
        self.change(pool, release, joined.unwrap_or(u64::MAX)).await
    }

    /// Drops a vacated seat, once its agent is no longer suspended.
    pub async fn forget_vacated(self, pool: &PgPool) -> Answer<()> {
        self.change(
            pool,
            "DELETE FROM seats WHERE world = $1 AND agent = $2 AND latest <= $3 AND vacated",
            u64::MAX,
        )
        .await
        .map(drop)
    }

    async fn change(self, pool: &PgPool, statement: &'static str, index: u64) -> Answer<bool> {
        let change = sqlx::query(statement).bind(&**self.world).bind(self.agent.as_bytes());
        Ok(change.bind(i64::try_from(index).unwrap_or(i64::MAX)).execute(pool).await?.rows_affected() > 0)
    }
}

/// The agents whose vacated seats count against a wallet or a registry.
pub async fn vacated(
    pool: &PgPool,
    world: &Name,
    wallet: Wallet,
    registry: Option<Wallet>,
) -> Answer<Vec<Did>> {
    let query = sqlx::query_scalar(
        "SELECT agent FROM seats WHERE world = $1 AND (wallet = $2 OR registry = $3) AND vacated AND NOT shadow",
    );
    keys(query.bind(&**world).bind(wallet.0).bind(registry.map(|registry| registry.0)).fetch_all(pool).await?)
}

/// Up to `count` of a world's agents, in the order of their keys.
pub async fn list(
    pool: &PgPool,
    world: &Name,
    mode: Mode,
    after: Option<Did>,
    count: usize,
) -> Answer<Vec<Did>> {
    let query =
        "SELECT agent FROM seats WHERE world = $1 AND agent > $2 AND since IS NOT NULL AND NOT vacated
        AND ($4 OR NOT shadow) ORDER BY agent LIMIT $3";
    let after = after.map(|agent| agent.as_bytes().to_vec()).unwrap_or_default();
    keys(
        sqlx::query_scalar(query)
            .bind(&**world)
            .bind(after)
            .bind(count as i64)
            .bind(mode == Mode::Shadow)
            .fetch_all(pool)
            .await?,
    )
}

fn keys(raw: Vec<[u8; 32]>) -> Answer<Vec<Did>> {
    Ok(raw.iter().map(|key| Did::from_bytes(key)).collect::<Result<_, _>>()?)
}

/// Asks about many seats at once.
#[derive(Debug)]
pub struct Query(Vec<(Name, Did)>);

/// Since which decision each has been held; negated if only shadow mode gave it.
#[derive(Debug, Default)]
pub struct Held(HashMap<(Name, Did), i64>);

impl Query {
    pub fn of<'a>(seats: impl IntoIterator<Item = (&'a Name, &'a Did)>) -> Self {
        Self(seats.into_iter().map(|(world, agent)| (world.clone(), *agent)).collect())
    }

    pub async fn run(self, reader: &Warm) -> Answer<Held> {
        if self.0.is_empty() {
            return Ok(Held::default());
        }
        let (worlds, agents): (Vec<&str>, Vec<&[u8; 32]>) =
            self.0.iter().map(|(world, agent)| (&**world, agent.as_bytes())).unzip();
        // One array comes back, in the order asked, and each element is one probe of the primary key.
        let query = "SELECT array_agg((SELECT CASE WHEN shadow THEN -since ELSE since END FROM seats
                WHERE world = asked.world AND agent = asked.agent AND NOT vacated) ORDER BY nth)
            FROM unnest($1::text[], $2::bytea[]) WITH ORDINALITY AS asked (world, agent, nth)";
        let mut connection = reader.take().await?;
        let since: Vec<Option<i64>> =
            sqlx::query_scalar(query).bind(worlds).bind(agents).fetch_one(&mut *connection).await?;
        reader.keep(connection);
        Ok(Held(self.0.into_iter().zip(since).filter_map(|(seat, since)| Some((seat, since?))).collect()))
    }
}

impl Held {
    /// Whether an agent has held its seat in `world` since before the decision at an index.
    pub fn in_world(&self, world: &Name) -> impl Fn(&Did, u64) -> bool + use<'_> {
        self.in_mode(world, Mode::Enforce)
    }

    /// The same under a policy of this mode. Seats that only shadow mode gave count in that mode alone.
    pub fn in_mode(&self, world: &Name, mode: Mode) -> impl Fn(&Did, u64) -> bool + use<'_> {
        let world = world.clone();
        move |agent, index| {
            let since = self.0.get(&(world.clone(), *agent));
            since.is_some_and(|since| since.unsigned_abs() < index && (*since >= 0 || mode == Mode::Shadow))
        }
    }
}
