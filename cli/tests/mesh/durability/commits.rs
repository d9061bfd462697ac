//! Each storage step of a commit, failing in each way.

use sqlx::postgres::PgConnectOptions;
use trustmesh_protocol::{Key, Reason};
use trustmesh_runtime::Service;
use trustmesh_sdk::{Client, Options};

use super::{
    fixtures::*,
    proxy::{Loss, Proxy, Step},
};
use crate::harness::*;

const BEGIN: Step = (b'Q', "BEGIN");
const MOVE_HEAD_AND_STORE_TILES: Step = (b'E', "");
const START_COPY: Step = (b'Q', "COPY entries");
const END_COPY: Step = (b'c', "");
const COMMIT: Step = (b'Q', "COMMIT");
/// More than a tile, so that every commit stores one.
const BATCH: usize = 260;

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_write_or_reply_at_any_step_logs_a_batch_whole_and_once() {
    let mut mesh = Mesh::start().await;
    let url = mesh.deployment.config(Service::Ledger).unwrap().database.unwrap();
    let postgres = format!("127.0.0.1:{}", url.parse::<PgConnectOptions>().unwrap().get_port());
    let proxy = Proxy::start(postgres.parse().unwrap()).await;
    let through_proxy = url.replace(&postgres, &proxy.address.to_string());
    mesh.deployment.configure(Service::Ledger, |config| config.database = Some(through_proxy)).unwrap();
    let (issuer, subject) = (mesh.issuer("craft").await, Key::generate().did());
    restart(&mut mesh, Service::Ledger).await;
    let once = Options { patience: Default::default(), ..mesh.deployment.client_options().unwrap() };
    let impatient = Client::connect(once, issuer.key().clone()).await.unwrap();
    append(&impatient, &receipts(&issuer, subject, 1)).await;

    let steps = [BEGIN, MOVE_HEAD_AND_STORE_TILES, START_COPY, END_COPY, COMMIT];
    let faults = steps.into_iter().flat_map(|step| [(step, Loss::Write), (step, Loss::Reply)]);
    let mut sql = mesh.sql().await;
    // The silent connection holds the lock on the head, which Postgres has to take back by itself.
    for (step, loss) in faults.chain([(MOVE_HEAD_AND_STORE_TILES, Loss::Silence)]) {
        let (documents, before) = (receipts(&issuer, subject, BATCH), impatient.log_size());
        let fault = format!("{loss:?} at {:?} {}", char::from(step.0), step.1);
        proxy.lose(step, loss);
        while !proxy.has_struck() {
            assert_eq!(reason(impatient.append(documents.clone()).await), Reason::Unavailable, "{fault}");
        }

        let landed = (step, loss) == (COMMIT, Loss::Reply);
        let size = (before + if landed { BATCH as u64 } else { 0 }) as i64;
        let stored = "SELECT size, (SELECT count(*) FROM ledger.entries), (SELECT count(*) FROM ledger.tiles) FROM ledger.head";
        let stored: (i64, i64, i64) = sqlx::query_as(stored).fetch_one(&mut sql).await.unwrap();
        assert_eq!(stored, (size, size, size / 256), "{fault}");
        assert_eq!(
            append(&impatient, &documents).await,
            Vec::from_iter(before..before + BATCH as u64),
            "{fault}"
        );
    }

    mesh.check().unwrap();
    restart(&mut mesh, Service::Ledger).await;
    mesh.admin.observe(impatient.log_size());
    assert_eq!(whole_log(&mesh).await.len() as u64, impatient.log_size());
    let scored = patiently(|| mesh.admin.reputation(&subject, "craft")).await;
    assert_eq!(scored.parts[0].receipts as usize, 1 + 11 * BATCH);
}
