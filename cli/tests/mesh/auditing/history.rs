//! What a replay of one agent's decision has to read.

use trustmesh_api::ledger::ListEntriesRequest;
use trustmesh_protocol::{documents::Suspension, wallet::WalletKey};
use trustmesh_runtime::Service;
use trustmesh_sdk::Client;

use crate::harness::*;

/// Which of the entries at `indexes` are in the agent's history.
async fn in_history<const N: usize>(mesh: &Mesh, agent: &Client, indexes: [u64; N]) -> [bool; N] {
    let request = ListEntriesRequest { subject: agent.did().to_string(), ..Default::default() };
    let entries = mesh.admin.rpc().list_entries(request).await.unwrap().entries;
    indexes.map(|index| entries.iter().any(|entry| entry.index == index))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_history_has_anothers_wallet_only_once_that_has_been_suspended() {
    let mut mesh = Mesh::start().await;
    let (agent, [own, clean, tainted]) = (mesh.stranger(), [(); 3].map(|()| WalletKey::generate()));
    let bind = async |wallet| mesh.stranger().bind_wallet(1, wallet).await.unwrap();
    let bound = [agent.bind_wallet(1, &own).await.unwrap(), bind(&clean).await, bind(&tainted).await];
    assert_eq!(in_history(&mesh, &agent, bound).await, [true, false, false]);

    for suspended in [true, false] {
        let (wallet, note) = (Some(tainted.wallet()), String::new());
        mesh.admin.submit(Suspension { key: None, wallet, suspended, note }).await.unwrap();
    }
    let bound = [bound[0], bound[1], bound[2], bind(&tainted).await];
    assert_eq!(in_history(&mesh, &agent, bound).await, [true, false, true, true]);

    drop(mesh.take(Service::Ledger));
    mesh.start_services(&[Service::Ledger]).await.unwrap();
    assert_eq!(in_history(&mesh, &agent, bound).await, [true, false, true, true]);
}
