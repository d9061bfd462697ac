//! `trustmesh renew`, on a folder in which nothing runs.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::{Command, Stdio},
    time::{Duration, SystemTime},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use trustmesh_runtime::{Service, tls};
use x509_parser::pem::parse_x509_pem;

use crate::harness::*;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let options = ["--name", "example.com/mesh", "--hosts", "--public", "[2001:db8::1]:443"];
        run(Command::new(PROGRAM).arg("init").arg(folder.0.path()).args(options)).ok();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// The exit status, and the outcome of each certificate that was not simply kept.
    fn renew(&self, options: &[&str]) -> (i32, String) {
        let ran = run(Command::new(PROGRAM).args(["renew", "--json"]).arg(self.0.path()).args(options));
        let report = ran.json();
        let outcomes = report["certificates"].as_array().unwrap().iter().filter(|it| it["outcome"] != "kept");
        let outcomes = outcomes.map(|it| format!("{} {}", it["name"], it["outcome"]).replace('"', ""));
        (ran.status, outcomes.collect::<Vec<_>>().join(", "))
    }

    /// Gives a service a certificate from the mesh's authority that lives for 90 days and has this many left.
    fn age(&self, service: &str, days_left: i32) {
        let issuer =
            Issuer::from_ca_cert_pem(&self.read("ca.pem"), KeyPair::from_pem(&self.read("ca.key")).unwrap());
        let (mut params, key) =
            (CertificateParams::new([service.to_owned()]).unwrap(), KeyPair::generate().unwrap());
        params.not_before = (SystemTime::now() - DAY * (90 - days_left) as u32).into();
        params.not_after = params.not_before + DAY * 90;
        self.write(&format!("{service}/tls.pem"), &params.signed_by(&key, &issuer.unwrap()).unwrap().pem());
        self.write(&format!("{service}/tls.key"), &key.serialize_pem());
    }

    /// Each service's names and uses. It also checks that the service could start from its files.
    fn identities(&self) -> BTreeMap<Service, String> {
        let identity = |service: Service| {
            tls::inner_server(&self.path(service.name())).unwrap();
            let pem = parse_x509_pem(self.read(&format!("{service}/tls.pem")).as_bytes()).unwrap().1;
            let certificate = pem.parse_x509().unwrap();
            (
                service,
                format!("{:?}", (certificate.subject_alternative_name(), certificate.extended_key_usage())),
            )
        };
        Service::ALL.map(identity).into()
    }
}

#[tokio::test]
async fn only_what_is_due_is_renewed_and_it_keeps_its_names_and_its_mode() {
    let folder = Folder::new();
    let (identities, key) = (folder.identities(), folder.read("gateway/tls.key"));
    assert_eq!(folder.renew(&[]), (0, String::new()));
    assert_eq!(folder.read("gateway/tls.key"), key);

    fs::set_permissions(folder.path("gateway/tls.key"), fs::Permissions::from_mode(0o640)).unwrap();
    assert_eq!(folder.renew(&["--force"]).1.matches("renewed").count(), Service::ALL.len());
    assert_eq!(folder.identities(), identities);
    let mode = |name| fs::metadata(folder.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("gateway/tls.key"), mode("ledger/tls.key")), (0o640, 0o600));
    assert!(!folder.read("gateway/tls.key").contains(&key));

    [("ledger", 31), ("registry", 29), ("admission", -5)]
        .into_iter()
        .for_each(|(name, left)| folder.age(name, left));
    fs::remove_file(folder.path("gateway/tls.key")).unwrap();
    folder.write("ca.pem", &format!("\u{feff}{}", folder.read("ca.pem").replace('\n', "\r\n")));
    assert_eq!(folder.renew(&[]), (0, "registry renewed, admission renewed, gateway renewed".to_owned()));
    assert_eq!(folder.identities()[&Service::Gateway], identities[&Service::Gateway]);
}

#[tokio::test]
async fn a_foreign_or_misplaced_certificate_gets_no_key_and_holds_up_no_other() {
    let folder = Folder::new();
    let foreign = rcgen::generate_simple_self_signed(["gateway".to_owned()]).unwrap().cert.pem();
    folder.write("gateway/tls.pem", &foreign);
    folder.write("benchmark-world/tls.pem", &folder.read("admission/tls.pem"));
    folder.write("ledger/tls.pem", "");
    fs::remove_dir_all(folder.path("reputation-scoring")).unwrap();
    let (key, outcomes) = (
        folder.read("benchmark-world/tls.key"),
        "ledger failed, registry renewed, disclosure-verifier renewed, admission renewed, gateway foreign, \
         benchmark-world failed",
    );
    assert_eq!(folder.renew(&["--force"]), (1, outcomes.to_owned()));
    assert_eq!((folder.read("gateway/tls.pem"), folder.read("benchmark-world/tls.key")), (foreign, key));

    folder.write("ca.key", &KeyPair::generate().unwrap().serialize_pem());
    let ran = run(Command::new(PROGRAM).arg("renew").arg(folder.path("")));
    assert!(ran.status == 2 && ran.stderr.contains("ca.pem holds no certificate of"), "{ran:?}");
}

#[tokio::test]
async fn an_authority_near_its_end_is_extended_unattended_and_its_old_copies_go_on_working() {
    let folder = Folder::new();
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "example.com/mesh authority");
    (params.is_ca, params.not_after) =
        (IsCa::Ca(BasicConstraints::Constrained(0)), (SystemTime::now() + DAY * 800).into());
    let old = params.self_signed(&KeyPair::from_pem(&folder.read("ca.key")).unwrap()).unwrap().pem();
    let of_a_world = rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
    folder.write("ca.pem", &old);
    folder.write("gateway/ca.pem", &(old.clone() + &of_a_world));

    let mut watch = Command::new(PROGRAM);
    let watch = watch.args(["renew", "--watch"]).arg(folder.path("")).stderr(Stdio::piped()).spawn().unwrap();
    eventually("it is extended", async || (folder.read("ca.pem") != old).then_some(())).await;
    kill(Pid::from_raw(watch.id() as i32), Signal::SIGTERM).unwrap();
    let ended = watch.wait_with_output().unwrap();
    assert!(
        ended.status.success()
            && String::from_utf8_lossy(&ended.stderr).contains("give clients the new ca.pem")
    );
    assert_eq!(folder.read("gateway/ca.pem"), folder.read("ca.pem") + &of_a_world);
    folder.identities();

    assert!(!folder.renew(&["--force"]).1.contains("authority"));
    Service::ALL.iter().for_each(|service| folder.write(&format!("{service}/ca.pem"), &old));
    folder.identities();
}
