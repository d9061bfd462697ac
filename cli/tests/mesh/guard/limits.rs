//! An upstream that is slow, absent or behind TLS; an agent that is too quick; and a guard that is told to stop.

use std::net::TcpStream;

use futures::future::join_all;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use trustmesh::local::free_address;

use super::shop::*;
use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn each_setting_has_its_effect() {
    let (shop, guard) = Shop::guarded().await;
    let agent = shop.agent(guard.address).await;
    let under = async |settings: String| {
        shop.configure(&format!("{settings}\n{ROUTES}'GET /.well-known/jwks.json'.action = 'read'"));
        let guard = shop.guard().await;
        (Agent { at: guard.address, ..agent.clone() }, guard)
    };
    let upstream = format!("upstream = 'http://{}'", shop.upstream.address);

    for (settings, told) in [
        (format!("{upstream}\ntimeout = '1s'"), "may have acted"),
        (format!("upstream = 'http://{}'", free_address()), "had no effect"),
    ] {
        let (agent, _guard) = under(settings).await;
        let problem = agent.pay(told, "hold").await.refused(502, "WORLD_OFFLINE");
        assert!(problem["detail"].as_str().unwrap().contains(told), "{problem}");
    }

    let (hasty, _guard) = under(format!("{upstream}\ncalls_per_agent = 1\nmax_body_bytes = 12")).await;
    hasty.pay("thirteen bytes", "").await.refused(413, "LIMIT_EXCEEDED");
    let answers = join_all((0..100).map(|_| hasty.get("/admin"))).await;
    answers.iter().find(|answer| answer.status != 403).unwrap().refused(429, "RATE_LIMITED");
    shop.agent(hasty.at).await.get("/invoices/7").await.ok();

    let gateway = shop.mesh.deployment.client_options().unwrap().url;
    let (agent, _guard) = under(format!("upstream = '{gateway}'")).await;
    assert!(agent.get("/.well-known/jwks.json").await.ok().json()["keys"].is_array());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_guard_that_is_told_to_stop_finishes_its_calls_and_reports_them() {
    let (shop, guard) = Shop::guarded().await;
    let agent = shop.agent(guard.address).await;
    let stop = async {
        eventually("the upstream has the call", async || (shop.upstream.count() == 1).then_some(())).await;
        kill(Pid::from_raw(guard.process.id() as i32), Signal::SIGTERM).unwrap();
        eventually("the guard takes no more calls", async || TcpStream::connect(guard.address).err()).await;
        shop.upstream.release.add_permits(1);
    };
    let (paid, ()) = tokio::join!(agent.pay("a", "hold"), stop);
    drop(guard);
    let next = shop.guard().await;
    assert_eq!(paid.ok().body, Agent { at: next.address, ..agent }.pay("a", "").await.ok().body);
    assert_eq!(shop.upstream.count(), 1);
}
