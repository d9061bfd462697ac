//! A private, real Postgres: from installed server binaries if there are any, else from a download.

use std::{
    env,
    fs::{self, File},
    io::Write,
    net::SocketAddr,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use nix::unistd::{Uid, User};
use postgresql_embedded::{PostgreSQL, Settings, VersionReq};

use super::child::Child;

/// Where packages put server binaries, a folder for each version.
const PACKAGE_FOLDERS: [&str; 4] = ["/usr/lib/postgresql", "/usr", "/opt/homebrew/opt", "/usr/local/opt"];
/// What is downloaded. A data folder opens only with the major version that made it.
const DOWNLOAD_VERSION: &str = "=17";

/// The server binaries, and the data folder that they run on.
#[derive(Debug)]
pub struct Postgres {
    binaries: PathBuf,
    data: PathBuf,
    /// Whom it runs as, when this process is root, which Postgres refuses to be.
    user: Option<User>,
}

impl Postgres {
    /// Finds or fetches binaries that can open `data`.
    pub async fn find(data: PathBuf) -> Result<Self> {
        let unprivileged =
            || ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok()?);
        let user = Uid::effective()
            .is_root()
            .then(|| unprivileged().context("there is no user `postgres` or `nobody` to run Postgres as"));
        let user = user.transpose()?;
        let version =
            fs::read_to_string(data.join("PG_VERSION")).ok().and_then(|version| version.trim().parse().ok());
        let binaries = match installed(version, user.as_ref()) {
            Some(binaries) => binaries,
            None => download(user.is_some()).await.context("no Postgres server is installed, and none could be downloaded; install your system's `postgresql` package")?,
        };
        Ok(Self { binaries, data: std::path::absolute(data)?, user })
    }

    /// The folder of the server's programs.
    pub fn binaries(&self) -> &Path {
        &self.binaries
    }

    /// Makes the data folder unless it is there, and runs `sql`, a statement a line. Only passwords get in, over TCP.
    pub fn initialize(&self, sql: &str, durable: bool) -> Result<()> {
        if self.data.exists() {
            return Ok(());
        }
        let draft = self.data.with_extension("new");
        fs::remove_dir_all(&draft).ok();
        fs::create_dir(&draft)?;
        self.user
            .as_ref()
            .map(|user| chown(&draft, Some(user.uid.as_raw()), Some(user.gid.as_raw())))
            .transpose()?;
        let mut initdb = self.command("", "initdb", &draft)?;
        run(
            initdb
                .args(["--username=postgres", "--auth=reject", "--encoding=UTF8", "--locale=C"])
                // A commit that needs a new segment first fills it with zeros, and every other commit waits.
                .arg("--wal-segsize=2")
                .args((!durable).then_some("--no-sync")),
            "",
        )?;
        fs::write(draft.join("pg_hba.conf"), "host all all 127.0.0.1/32 scram-sha-256\n")?;
        let settings = [
            "--single",
            "-c",
            "exit_on_error=on",
            "-c",
            "log_min_error_statement=panic",
            "-c",
            "password_encryption=scram-sha-256",
            "postgres",
        ];
        run(self.command("", "postgres", &draft)?.args(settings), sql)?;
        Ok(fs::rename(draft, &self.data)?)
    }

    /// Starts the server.
    pub fn start(&self, address: SocketAddr, log: &Path) -> Result<Child> {
        // Postgres does not watch its standard input, so a shell does that for it.
        let mut server =
            self.command("exec 8<&0; (read -r _ <&8; kill -INT $$ 2>&-; exit 0) &", "postgres", &self.data)?;
        server.args(["-h", &address.ip().to_string(), "-p", &address.port().to_string(), "-k", ""]);
        // Its shared memory is then in the data folder, so that even SIGKILL leaves nothing elsewhere.
        server.args([
            "-c",
            "dynamic_shared_memory_type=mmap",
            "-c",
            "shared_buffers=512MB",
            "-c",
            "max_wal_size=4GB",
            "-c",
            "max_connections=200",
        ]);
        Child::spawn(&mut server, log)
    }

    /// An unprivileged user may be barred from the folders above the data, as it is from `/root`. So the
    /// folder is handed over already open, as standard output, and named through `/proc`.
    fn command(&self, prelude: &str, program: &str, data: &Path) -> Result<Command> {
        let mut command = Command::new("/bin/sh");
        command
            .arg("-c")
            .arg(format!("exec 9<&1 1>&2; {prelude} exec \"$@\""))
            .arg("sh")
            .arg(self.binaries.join(program));
        command
            .env_clear()
            .envs(env::vars_os().filter(|(name, _)| name == "PATH" || name == "LD_LIBRARY_PATH"))
            .env("LC_ALL", "C");
        command.current_dir("/").stdout(File::open(data)?);
        command.env(
            "PGDATA",
            if self.user.is_some() && cfg!(target_os = "linux") {
                Path::new("/proc/self/fd/9")
            } else {
                data
            },
        );
        Ok(as_user(command, self.user.as_ref()))
    }
}

fn as_user(mut command: Command, user: Option<&User>) -> Command {
    if let Some(user) = user {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    command
}

fn run(command: &mut Command, input: &str) -> Result<()> {
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn()?;
    child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()).ok());
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "cannot set up Postgres: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

/// The newest server that the user can run, or that of the data's own major version.
fn installed(version: Option<u32>, user: Option<&User>) -> Option<PathBuf> {
    let on_path = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    let packaged = PACKAGE_FOLDERS
        .iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
        .map(|entry| entry.path().join("bin"));
    let servers =
        on_path.into_iter().chain(packaged).filter(|folder| folder.join("initdb").is_file()).filter_map(
            |folder| {
                let output = as_user(Command::new(folder.join("postgres")), user)
                    .arg("--version")
                    .current_dir("/")
                    .output()
                    .ok()?;
                let major = String::from_utf8(output.stdout)
                    .ok()?
                    .split(|c: char| !c.is_ascii_digit())
                    .find_map(|digits| digits.parse::<u32>().ok())?;
                Some((major, folder))
            },
        );
    servers
        .filter(|(major, _)| *major >= 13 && version.is_none_or(|version| version == *major))
        .max()
        .map(|(_, folder)| folder)
}

async fn download(shared: bool) -> Result<PathBuf> {
    let defaults = Settings::new();
    // The library has made two temporary folders for a server of its own, which is not wanted.
    fs::remove_dir(&defaults.data_dir).ok();
    defaults.password_file.parent().map(fs::remove_dir);
    // It skips `initdb`, which fails as root, for a data folder that looks initialized.
    let placeholder = tempfile::tempdir()?;
    fs::write(placeholder.path().join("postgresql.conf"), "")?;
    let installation_dir =
        if shared { "/var/cache/trustmesh/postgresql".into() } else { defaults.installation_dir.clone() };
    let version = VersionReq::parse(DOWNLOAD_VERSION)?;
    let mut postgres = PostgreSQL::new(Settings {
        version,
        installation_dir,
        data_dir: placeholder.path().to_owned(),
        temporary: false,
        ..defaults
    });
    eprintln!("Downloading Postgres, once.");
    postgres.setup().await?;
    Ok(postgres.settings().binary_dir())
}
