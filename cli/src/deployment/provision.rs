//! Setting a deployment up with nobody watching: any step may be killed at any point, and is then run again.

use std::{
    fs::{self, File},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use sqlx::{AssertSqlSafe, Connection, PgConnection, postgres::PgConnectOptions};
use trustmesh_protocol::Key;
use trustmesh_runtime::{Config, Service, tls};
use trustmesh_sdk::{Client, Options};

use super::{CLIENT_FILE, ClientFile, Deployment, Layout, ROLES_SQL, certificates::Authority, random_hex};
use crate::files;

/// The superuser's password, for a Postgres that is set up from it.
const PASSWORD: &str = "postgres/password";
/// A deployment that is being made. Nothing has used its keys, so it can be thrown away.
const DRAFT: &str = ".draft";
/// A whole one that is being copied into place.
const STAGED: &str = ".staged";

impl Deployment {
    /// Makes the deployment unless it is there, and says whether it did. Its folders may be separate volumes, so
    /// no one rename can put it in place: it is staged whole, and copied from there until the last file is in.
    pub fn provide_files(&self, layout: &Layout) -> Result<bool> {
        super::create_private(&self.0)?;
        let lock = File::open(&self.0)?;
        lock.lock()?;
        let (draft, staged, new) = (Self::at(self.path(DRAFT)), self.path(STAGED), !self.exists());
        if new && !staged.exists() {
            remove(&draft.0)?;
            // The rest of it may be on a volume that is only missing.
            let found = first_file(&self.0)?;
            ensure!(
                found.is_none(),
                "{} has no {CLIENT_FILE}, but holds {}, and no key is overwritten; put back what is missing",
                self.0.display(),
                found.unwrap_or_default()
            );
            draft.create(layout)?;
            fs::create_dir(draft.path("postgres"))?;
            // Postgres reads it as another user. The folder above keeps everyone else out.
            files::write(&draft.path(PASSWORD), random_hex::<24>())?;
            sync(&draft.0)?;
            fs::rename(&draft.0, &staged)?;
            lock.sync_all()?;
        }
        if new {
            copy(&staged, &self.0)?;
            fs::rename(staged.join(CLIENT_FILE), self.path(CLIENT_FILE))?;
            lock.sync_all()?;
        }
        remove(&staged)?;
        for service in Service::ALL {
            self.config(service)
                .with_context(|| format!("put back the folder of {service} from a backup"))?;
        }
        Ok(new)
    }

    /// The mesh's name.
    pub fn mesh(&self) -> Result<String> {
        Ok(files::log_key(&self.path("log.vkey"))?.name().to_owned())
    }

    /// Has the gateway answer at the layout's public address from its next start, with the operator's certificate
    /// and key if there are any. Says whether that changed anything.
    pub fn publish(&self, layout: &Layout, own: Option<(String, String)>) -> Result<bool> {
        let mut gateway = self.config(Service::Gateway)?;
        let before = gateway.settings.clone();
        let (certificate, key) = own.unwrap_or((tls::CERTIFICATE.into(), tls::PRIVATE_KEY.into()));
        gateway.settings.insert("certificate".into(), certificate.into());
        gateway.settings.insert("private_key".into(), key.into());
        let reconfigured = gateway.settings != before;
        if reconfigured {
            self.configure(Service::Gateway, |config| config.settings = gateway.settings)?;
        }

        let (client, url) = (self.client_file()?, format!("https://{}", layout.public));
        let moved = client.gateway != url;
        if moved {
            let addresses = [&*layout.addresses[&Service::Gateway].1, &layout.public];
            Authority::open(&self.0)?.issue(&gateway.folder, Service::Gateway, &addresses)?;
            self.write_client_file(&ClientFile { gateway: url, ..client })?;
        }
        Ok(reconfigured || moved)
    }

    /// Runs `roles.sql` in one transaction, unless it has been run, and says whether it did.
    pub async fn provide_roles(&self, postgres: &str) -> Result<bool> {
        let text = |name| anyhow::Ok(String::from_utf8(files::read(&self.path(name))?)?);
        let options: PgConnectOptions = format!("postgres://postgres@{postgres}").parse()?;
        let mut connection = PgConnection::connect_with(&options.password(text(PASSWORD)?.trim()))
            .await
            .with_context(|| format!("cannot connect to {postgres} with {PASSWORD}"))?;
        let missing = sqlx::query_scalar("SELECT to_regnamespace('ledger') IS NULL");
        let missing: bool = missing.fetch_one(&mut connection).await?;
        if missing {
            // Postgres would otherwise log a statement that fails, with its password.
            sqlx::raw_sql("SET log_min_error_statement = panic").execute(&mut connection).await?;
            sqlx::raw_sql(AssertSqlSafe(text(ROLES_SQL)?)).execute(&mut connection).await?;
        }
        Ok(missing)
    }

    /// A client for a new key, which reaches the gateway at `url` or else as the benchmark world does.
    pub async fn visitor(&self, url: Option<String>) -> Result<Client> {
        let world =
            Config::<trustmesh_world_kit::Settings>::load(&self.path(Service::BenchmarkWorld.name()))?;
        let options = Options { url: url.unwrap_or(world.settings.gateway), ..self.client_options()? };
        Ok(Client::connect(options, Key::generate()).await?)
    }
}

fn first_file(path: &Path) -> Result<Option<String>> {
    if !path.is_dir() {
        return Ok(Some(path.display().to_string()));
    }
    fs::read_dir(path)?
        .find_map(|entry| entry.map_or_else(|it| Err(it.into()), |it| first_file(&it.path())).transpose())
        .transpose()
}

fn sync(path: &Path) -> Result<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| sync(&entry?.path()))?;
    }
    Ok(File::open(path)?.sync_all()?)
}

/// Copies all but the file that marks a deployment as whole.
fn copy(from: &Path, to: &Path) -> Result<()> {
    if from.is_dir() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            if name != CLIENT_FILE {
                copy(&from.join(&name), &to.join(&name))?;
            }
        }
    } else {
        fs::copy(from, to).with_context(|| format!("cannot write {}", to.display()))?;
    }
    Ok(File::open(to)?.sync_all()?)
}

fn remove(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}
