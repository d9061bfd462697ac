//! The log over plain HTTP.

use std::collections::HashMap;

use reqwest::{Certificate, Response, StatusCode};
use signed_note::{Note, StandardVerifier, VerifierList};
use tlog_tiles::{Checkpoint, Tile, TileHashReader, TileReader, check_record, prove_record, record_hash};
use trustmesh_protocol::{
    documents::{Role, RoleChange},
    tiles::{Kind, TilePath, unbundle},
};
use trustmesh_runtime::Service;
use trustmesh_sdk::Client;

use super::fixtures::*;
use crate::harness::*;

async fn get(mesh: &Mesh, path: &str, caller: Option<&Client>) -> Response {
    let options = mesh.deployment.client_options().unwrap();
    let authority = Certificate::from_pem(&options.authority.unwrap()).unwrap();
    let client = reqwest::Client::builder().tls_certs_only([authority]).no_proxy().build().unwrap();
    let request = client.get(format!("{}/{path}", options.url));
    match caller {
        Some(caller) => request.bearer_auth(caller.token(caller.mesh()).await.unwrap()),
        None => request,
    }
    .send()
    .await
    .unwrap()
}

/// Tiles under the paths that `tlog_tiles` gives them, less the height, which C2SP leaves out.
struct Fetched(HashMap<String, Vec<u8>>);

fn path_of(tile: &Tile) -> String {
    tile.path().replacen("tile/8/", "tile/", 1)
}

impl TileReader for Fetched {
    fn height(&self) -> u8 {
        8
    }

    fn read_tiles(&self, tiles: &[Tile]) -> Result<Vec<Vec<u8>>, tlog_tiles::Error> {
        Ok(tiles.iter().map(|tile| self.0[&path_of(tile)].clone()).collect())
    }

    fn save_tiles(&self, _: &[Tile], _: &[Vec<u8>]) {}
}

#[tokio::test(flavor = "multi_thread")]
async fn another_c2sp_client_proves_entries_from_public_tiles_and_only_auditors_get_bundles() {
    let mut mesh = Mesh::start().await;
    let (issuer, auditor) = (mesh.issuer("craft").await, holder(&mesh, &[Role::Auditor]).await);
    issue(&issuer, mesh.stranger().did(), 600).await;

    let response = get(&mesh, "checkpoint", None).await;
    assert_eq!(response.headers()["content-type"], "text/plain; charset=utf-8");
    assert_eq!(response.headers()["cache-control"], "no-cache");
    let note = Note::from_bytes(&response.bytes().await.unwrap()).unwrap();
    let log_key = std::fs::read_to_string(mesh.deployment.path("log.vkey")).unwrap();
    note.verify(&VerifierList::new(vec![Box::new(StandardVerifier::new(log_key.trim()).unwrap())])).unwrap();
    let checkpoint = Checkpoint::from_bytes(note.text()).unwrap();
    let (size, root) = (checkpoint.size(), *checkpoint.hash());
    assert_eq!((checkpoint.origin(), size), (issuer.mesh(), issuer.log_size()));

    // The tiles of that size must still be served once the log has grown past them.
    issue(&issuer, mesh.stranger().did(), 200).await;
    let mut fetched = Fetched(HashMap::new());
    for path in Tile::new_tiles(8, 0, size).iter().map(path_of) {
        let response = get(&mesh, &path, None).await.error_for_status().unwrap();
        assert!(response.headers()["cache-control"].to_str().unwrap().starts_with("public"));
        fetched.0.insert(path, response.bytes().await.unwrap().to_vec());
    }
    let (hashes, mut documents) = (TileHashReader::new(size, root, &fetched), Vec::new());
    for bundle in Kind::Entries.tiles_between(0, size) {
        let response = get(&mesh, &bundle.to_string(), Some(&auditor)).await;
        assert!(response.headers()["cache-control"].to_str().unwrap().starts_with("private"));
        documents.extend(unbundle(response.bytes().await.unwrap()));
    }
    for index in [0, 255, 256, 511, 512, size - 1] {
        let proof = prove_record(size, index, &hashes).unwrap();
        check_record(&proof, size, root, index, record_hash(&documents[index as usize])).unwrap();
        assert!(check_record(&proof, size, root, index, record_hash(b"another")).is_err());
    }

    let (former, witness) = (holder(&mesh, &[Role::Auditor]).await, holder(&mesh, &[Role::Witness]).await);
    mesh.admin.submit(RoleChange { key: former.did(), role: Role::Auditor, granted: false }).await.unwrap();
    for path in ["tile/entries/000", "tile/times/000"] {
        for (caller, status) in [
            (None, StatusCode::UNAUTHORIZED),
            (Some(&mesh.stranger()), StatusCode::FORBIDDEN),
            (Some(&issuer), StatusCode::FORBIDDEN),
            (Some(&witness), StatusCode::FORBIDDEN),
            (Some(&former), StatusCode::FORBIDDEN),
            (Some(&auditor), StatusCode::OK),
            (Some(&mesh.admin), StatusCode::OK),
        ] {
            assert_eq!(get(&mesh, path, caller).await.status(), status, "{path}");
        }
    }
    refused(ask(&mesh, &issuer, "audit"), "PERMISSION_DENIED", "admins and auditors");
    for path in
        ["0/003", "0/0", "00/000", "0/000.p/0", "0/000.p/256", "1/000.p/4", "63/000.p/1", "64/000", "x"]
    {
        let response = get(&mesh, &format!("tile/{path}"), None).await;
        assert_eq!(response.status(), StatusCode::NOT_FOUND, "{path}");
        assert_eq!(response.headers()["cache-control"], "no-store");
    }

    drop(mesh.take(Service::Ledger));
    assert_eq!(get(&mesh, "checkpoint", None).await.status(), StatusCode::SERVICE_UNAVAILABLE);
    drop(mesh.take(Service::Gateway));
    let one = |config: &mut trustmesh_runtime::Config<toml::Table>| {
        config.settings.insert("calls_per_address".into(), 1.into());
    };
    mesh.deployment.configure(Service::Gateway, one).unwrap();
    mesh.start_services(&[Service::Gateway]).await.unwrap();
    eventually("an address is told to slow down", async || {
        let response = get(&mesh, "checkpoint", None).await;
        assert_ne!(response.status(), StatusCode::OK);
        (response.status() == StatusCode::TOO_MANY_REQUESTS)
            .then(|| response.headers()["retry-after"].clone())
    })
    .await;
}

#[test]
fn a_growing_log_has_the_tiles_that_another_c2sp_library_expects() {
    let sizes = [0, 1, 255, 256, 257, 65_535, 65_536, 70_000, 256_000, 256_257, 300_000];
    let far = [(1_234_067 * 256, 1_234_068 * 256 + 9)];
    for (old, new) in sizes.iter().flat_map(|old| sizes.map(|new| (*old, new))).chain(far) {
        if old <= new {
            let ours: Vec<_> = (0..8).flat_map(|level| Kind::Hashes(level).tiles_between(old, new)).collect();
            let theirs = Tile::new_tiles(8, old, new);
            let theirs: Vec<TilePath> = theirs.iter().map(|tile| path_of(tile).parse().unwrap()).collect();
            assert_eq!(ours, theirs, "from {old} to {new}");
        }
    }
}
