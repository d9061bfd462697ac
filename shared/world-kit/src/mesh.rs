//! The world's dealings with the mesh, all through the public API.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use http::HeaderMap;
use serde::{Deserialize, Serialize};
use tonic::Status;
use trustmesh_api::{admission::CheckRequest, gateway::EvictRequest, status};
use trustmesh_protocol::{Did, Name, Result, documents::WorldRecord, refusal, token};
use trustmesh_runtime::{
    Answer, Caller, Clock, Config, Connection, Server,
    access::{Door, HEALTH, Tokens},
    telemetry, tls,
};
use trustmesh_sdk::{Client, Options};

use crate::Settings;

/// Well inside the 120 s after which a world is stale.
const HEARTBEAT: Duration = Duration::from_secs(30);
const EVICTIONS_IN_FLIGHT: usize = 16;
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LAST_RETRY: Duration = Duration::from_secs(2);

/// Waits for the gateway. The folder's `ca.pem`, if there is one, is the authority of its certificate.
pub async fn connect(config: &Config<Settings>) -> anyhow::Result<Client> {
    anyhow::ensure!(
        config.key()?.did() == config.settings.record.world_key,
        "key.pem is not the private half of the record's `worldKey`"
    );
    let authority = config.folder.join(tls::CA);
    let options = Options {
        authority: authority.exists().then(|| std::fs::read(&authority)).transpose()?,
        log_key: Some(config.log_key.clone()),
        clock_offset: config.clock_offset.0,
        add_headers: telemetry::inject,
        patience: Duration::from_secs(2),
        ..Options::new(&config.settings.gateway)
    };
    loop {
        match Client::connect(options.clone(), config.key()?).await {
            Err(refusal) if refusal.is_transient() => tracing::info!(%refusal, "waiting for the gateway"),
            connected => return Ok(connected?),
        }
    }
}

/// Where the world listens: over TLS, with the folder's certificate, if its record's endpoint says so.
pub fn server(config: &Config<Settings>, door: Arc<dyn Door>) -> anyhow::Result<Server> {
    let secure = config.settings.record.endpoint.starts_with("https:");
    let tls = secure.then(|| {
        tls::public_server(&config.folder.join(tls::CERTIFICATE), &config.folder.join(tls::PRIVATE_KEY))
    });
    Ok(Server { listen: config.listen, tls: tls.transpose()?, door })
}

/// Announces for ever. Until the record is registered and approved it tries often, so the world opens promptly.
pub async fn keep_announcing(client: Client, record: WorldRecord) -> anyhow::Result<()> {
    let (mut retry, mut reported) = (FIRST_RETRY, String::new());
    loop {
        let trouble = client
            .announce(record.clone())
            .await
            .map_or_else(|refusal| refusal.to_string(), |heard| heard.warning);
        if !trouble.is_empty() && trouble != reported {
            tracing::warn!(trouble, "the announcement did not go through cleanly");
        }
        tokio::time::sleep(if trouble.is_empty() { HEARTBEAT } else { retry }).await;
        retry = if trouble.is_empty() { FIRST_RETRY } else { (retry * 3 / 2).min(LAST_RETRY) };
        reported = trouble;
    }
}

/// Whether an agent could reach the world through the mesh just now. A denial is as good a sign as an allow.
pub async fn answers(client: &Client, world: &Name) -> bool {
    let check = CheckRequest { world: world.to_string(), ..Default::default() };
    !client.rpc().check(check).await.is_err_and(|refusal| refusal.is_transient())
}

/// A message in the outbox.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Letter {
    Receipt(String),
    Eviction { agent: Did, joined: u64 },
}

pub async fn deliver(client: Client, world: Name, letters: Vec<Vec<u8>>) -> Answer<Vec<Result<()>>> {
    let read = |letter: &Vec<u8>| {
        serde_json::from_slice(letter).map_err(|error| refusal!(Internal, "a stored message: {error}"))
    };
    let letters: Vec<Result<Letter>> = letters.iter().map(read).collect();
    let receipts = letters.iter().flatten().filter_map(|letter| match letter {
        Letter::Receipt(receipt) => Some(receipt.clone().into()),
        Letter::Eviction { .. } => None,
    });
    let receipts: Vec<_> = receipts.collect();
    let mut logged =
        if receipts.is_empty() { Vec::new() } else { client.append(receipts).await? }.into_iter();
    let (client, world) = (&client, &world);
    let settle = |letter: Result<Letter>| {
        let logged = if let Ok(Letter::Receipt(_)) = letter { logged.next() } else { None };
        async move {
            let Letter::Eviction { agent, joined } = letter? else { return logged.transpose().map(drop) };
            let request =
                EvictRequest { world: world.to_string(), agent: agent.to_string(), joined: Some(joined) };
            client.rpc().evict(request).await.map(drop)
        }
    };
    let settling: Vec<_> = letters.into_iter().map(settle).collect();
    Ok(stream::iter(settling).buffered(EVICTIONS_IN_FLIGHT).collect().await)
}

/// Lets in only calls that carry the gateway's token for this world.
pub struct GatewayDoor(Tokens);

impl GatewayDoor {
    /// The door of one world of the mesh that `client` is connected to.
    pub fn new(client: &Client, world: &Name, clock: Clock) -> Self {
        Self(Tokens::new(client.gateway_key(), token::gateway_call_audience(client.mesh(), world), clock))
    }
}

impl Door for GatewayDoor {
    fn admit(&self, path: &str, headers: &HeaderMap, _: &Connection) -> Result<Caller, Status> {
        let gateway = (!path.starts_with(HEALTH)).then(|| self.0.bearer(headers));
        gateway.transpose().map(Caller).map_err(|refusal| status::of(&refusal))
    }
}
