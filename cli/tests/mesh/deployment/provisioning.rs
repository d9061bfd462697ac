//! `trustmesh provision`

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use sqlx::{Connection, PgConnection};
use trustmesh::{deployment::Deployment, local};
use trustmesh_protocol::{
    Key, Reason,
    documents::{Revocation, Stage},
};
use trustmesh_runtime::Service;

use crate::harness::{Mesh, PROGRAM, Ran, eventually, reason, run};

fn provision(step: &str, folder: &Path, options: &[&str]) -> Ran {
    run(Command::new(PROGRAM).args(["provision", "--json", step]).arg(folder).args(options))
}

#[track_caller]
fn changed(ran: Ran) -> bool {
    assert_eq!(ran.status, 0, "{ran:?}");
    ran.json()["changed"] == true
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (name, path) = (PathBuf::from(entry.file_name()), entry.path());
        if path.is_dir() {
            files.extend(contents(&path).into_iter().map(|(inner, bytes)| (name.join(inner), bytes)));
        } else {
            files.insert(name, fs::read(path).unwrap());
        }
    }
    files
}

fn put(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

#[test]
fn files_are_made_once_and_secrets_are_the_owners_alone() {
    let [folder, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    fs::create_dir_all(folder.path().join("ledger/state")).unwrap();
    put(&folder.path().join(".draft/admin.pem"), b"from a run that was killed");
    assert!(changed(provision("files", folder.path(), &[])));
    let made = contents(folder.path());
    assert!(!changed(provision("files", folder.path(), &[])));
    assert_eq!(contents(folder.path()), made);
    assert!(made.keys().all(|name| !name.to_str().unwrap().starts_with('.')), "{:?}", made.keys());

    provision("files", other.path(), &[]).ok();
    let others = contents(other.path());
    for secret in
        ["admin.pem", "ca.key", "roles.sql", "ledger/key.pem", "gateway/config.toml", "gateway/tls.key"]
    {
        assert_eq!(
            folder.path().join(secret).metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{secret}"
        );
    }
    assert_ne!(made[Path::new("postgres/password")], others[Path::new("postgres/password")]);
}

#[test]
fn a_run_that_was_killed_in_any_file_is_finished_with_the_same_keys() {
    let whole = tempfile::tempdir().unwrap();
    provision("files", whole.path(), &[]).ok();
    let whole = contents(whole.path());
    let copied: Vec<_> = whole.iter().filter(|(name, _)| !name.ends_with("client.toml")).collect();
    for cut in [0, copied.len() / 2, copied.len() - 1] {
        let folder = tempfile::tempdir().unwrap();
        whole.iter().for_each(|(name, bytes)| put(&folder.path().join(".staged").join(name), bytes));
        copied[..cut].iter().for_each(|(name, bytes)| put(&folder.path().join(name), bytes));
        put(&folder.path().join(copied[cut].0), &copied[cut].1[..10]);
        assert!(changed(provision("files", folder.path(), &[])));
        assert_eq!(contents(folder.path()), whole);
    }
}

#[test]
fn a_missing_volume_or_another_name_is_refused_and_no_key_is_touched() {
    let folder = tempfile::tempdir().unwrap();
    provision("files", folder.path(), &["--name", "example.com/mesh"]).ok();
    let renamed = provision("files", folder.path(), &["--name", "example.com/other"]);
    assert_eq!((renamed.status, &renamed.json()["reason"]), (1, &"MESH_MISMATCH".into()));

    for (lost, said) in
        [("registry/config.toml", "the folder of registry"), ("client.toml", "no key is overwritten")]
    {
        fs::remove_file(folder.path().join(lost)).unwrap();
        let left = contents(folder.path());
        let refused = provision("files", folder.path(), &[]);
        assert!(refused.status == 2 && refused.stdout.contains(said), "{refused:?}");
        assert_eq!(contents(folder.path()), left);
    }
}

#[test]
fn the_gateway_takes_a_new_public_name_and_keeps_its_other_settings() {
    let folder = tempfile::tempdir().unwrap();
    let deployment = Deployment::at(folder.path());
    let settings = || deployment.config(Service::Gateway).unwrap().settings;
    provision("files", folder.path(), &[]).ok();
    deployment
        .configure(Service::Gateway, |it| drop(it.settings.insert("calls_per_key".into(), 7.into())))
        .unwrap();
    let before = contents(folder.path());

    let own =
        ["--public", "mesh.example.com:443", "--certificate", "/tls/a.pem", "--private-key", "/tls/b.pem"];
    assert!(changed(provision("files", folder.path(), &own)));
    assert_eq!(deployment.client_options().unwrap().url, "https://mesh.example.com:443");
    assert_eq!((&settings()["certificate"], &settings()["calls_per_key"]), (&"/tls/a.pem".into(), &7.into()));
    let after = contents(folder.path());
    let differing = after.keys().filter(|name| before.get(*name) != after.get(*name));
    let differing: Vec<_> = differing.map(|name| name.to_str().unwrap()).collect();
    assert!(differing.contains(&"gateway/tls.pem"), "{differing:?}");
    assert!(
        differing.iter().all(|name| *name == "client.toml" || name.starts_with("gateway/")),
        "{differing:?}"
    );
    assert!(!differing.contains(&"gateway/key.pem"));

    assert!(changed(provision("files", folder.path(), &own[..2])));
    assert_eq!(settings()["certificate"], "tls.pem".into());
}

#[tokio::test(flavor = "multi_thread")]
async fn roles_are_made_all_or_none() {
    let mut mesh = Mesh::start().await;
    mesh.stop_services();
    let mut sql = mesh.sql().await;
    let all_but_one =
        "DROP OWNED BY ledger, admission, gateway, benchmark_world; DROP ROLE ledger, admission, gateway";
    sqlx::raw_sql(all_but_one).execute(&mut sql).await.unwrap();

    let superuser = local::superuser_url(&mesh.deployment).unwrap();
    let (credentials, postgres) = superuser.split_once('@').unwrap();
    let (folder, options) = (tempfile::tempdir().unwrap(), ["--postgres", postgres]);
    provision("files", folder.path(), &options).ok();
    put(&folder.path().join("postgres/password"), credentials.rsplit(':').next().unwrap().as_bytes());
    let ledger = Deployment::at(folder.path()).config(Service::Ledger).unwrap().database.unwrap();

    let refused = provision("roles", folder.path(), &options);
    assert!(refused.status == 2 && refused.stdout.contains("benchmark_world"), "{refused:?}");
    assert!(PgConnection::connect(&ledger).await.is_err());
    assert!(!fs::read_to_string(mesh.deployment.path("logs/postgres.log")).unwrap().contains("PASSWORD '"));

    sqlx::raw_sql("DROP ROLE benchmark_world").execute(&mut sql).await.unwrap();
    assert!(changed(provision("roles", folder.path(), &options)));
    assert!(!changed(provision("roles", folder.path(), &options)));
    PgConnection::connect(&ledger).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_benchmark_world_is_opened_from_half_way_and_never_reopened() {
    trustmesh_runtime::tls::install_provider();
    let mut mesh = local::LocalMesh::prepare(Path::new(PROGRAM), None, None).await.unwrap();
    mesh.start_postgres().await.unwrap();
    mesh.start_services(&Service::ALL).await.unwrap();
    let (admin, folder) = (mesh.deployment.admin().await.unwrap(), mesh.deployment.path(""));
    let (key, record) = trustmesh::deployment::load_world(&folder.join("benchmark-world")).unwrap();
    admin.register_world(&key, record.clone()).await.unwrap();
    admin.approve_world(&record, Stage::New).await.unwrap();
    let closed = async || {
        (reason(admin.with_key(Key::generate()).join("benchmark").await) == Reason::PolicyMissing)
            .then_some(())
    };
    eventually("the world is up, and has no policy", closed).await;

    assert!(changed(provision("benchmark", &folder, &[])));
    admin.rpc().get_checkpoint(Default::default()).await.unwrap();
    admin.with_key(Key::generate()).join("benchmark").await.unwrap();

    let revoked = admin.submit(Revocation { key: record.world_key, since: 0 }).await.unwrap();
    fs::remove_file(folder.join("admin.pem")).unwrap();
    assert!(!changed(provision("benchmark", &folder, &[])));
    admin.rpc().get_checkpoint(Default::default()).await.unwrap();
    assert_eq!(admin.log_size(), revoked + 1);
}
