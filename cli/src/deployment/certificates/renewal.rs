//! Renewing a deployment's certificates in place.

use std::{fmt, net::IpAddr, path::Path, time::SystemTime};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use trustmesh_protocol::Timestamp;
use trustmesh_runtime::{Service, tls};
use x509_parser::extensions::GeneralName;

use super::{Authority, CERTIFICATE_DAYS, Certificate, DAY, key_in_use, self_signed};
use crate::deployment::Deployment;

/// What became of one certificate.
#[derive(Debug, Serialize)]
pub struct Renewal {
    name: &'static str,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Outcome {
    Kept {
        ends: Timestamp,
    },
    Renewed {
        ends: Timestamp,
    },
    /// Of the authority, whose copies outside the deployment go on working until `old_copies_end`.
    Extended {
        ends: Timestamp,
        old_copies_end: Timestamp,
    },
    /// Another authority issued it, so it is that one's to renew.
    Foreign {
        ends: Timestamp,
    },
    Failed {
        error: String,
    },
}

impl Deployment {
    /// Renews each service's certificate that is in the last third of its life, or all if `force`d. One that cannot be
    /// renewed does not hold up the others.
    pub fn renew(&self, force: bool) -> Result<Vec<Renewal>> {
        let mut authority = Authority::open(&self.path(""))?;
        let mut renewals = vec![Renewal::new("authority", authority.extend(&self.path("")))];
        for service in Service::ALL.into_iter().filter(|service| self.path(service.name()).is_dir()) {
            renewals.push(Renewal::new(
                service.name(),
                authority.renew(&self.path(service.name()), service, force),
            ));
        }
        Ok(renewals)
    }
}

impl Authority {
    /// Signs its own certificate again before a new one of a service's would outlive it. The name and the key stay, so
    /// every certificate verifies under the old and the new alike, and they can be swapped in any order.
    fn extend(&mut self, folder: &Path) -> Result<Outcome> {
        let old_copies_end = self.certificate.ends();
        if old_copies_end > Timestamp::from(SystemTime::now() + DAY * CERTIFICATE_DAYS) {
            return Ok(Outcome::Kept { ends: old_copies_end });
        }
        let old = self.certificate.parsed();
        let name = old.subject().iter_common_name().find_map(|name| name.as_str().ok()).unwrap_or_default();
        let new = self_signed(name, &self.key)?;
        ensure!(
            [old.subject(), old.issuer()].iter().all(|it| it.as_raw() == new.parsed().subject().as_raw()),
            "it ends at {old_copies_end}, and is not one that `trustmesh init` made; renew it where it came from"
        );
        self.certificate = new;
        self.add_to(folder)?;
        Ok(Outcome::Extended { ends: self.certificate.ends(), old_copies_end })
    }

    fn renew(&self, folder: &Path, service: Service, force: bool) -> Result<Outcome> {
        let path = folder.join(tls::CERTIFICATE);
        let old = Certificate::all_in(&path)?.into_iter().next();
        let old = old.with_context(|| format!("{} holds no certificate in PEM", path.display()))?;
        let (parsed, ends) = (old.parsed(), old.ends());
        if parsed.verify_signature(Some(self.certificate.parsed().public_key())).is_err() {
            return Ok(Outcome::Foreign { ends });
        }
        // Certificates are public, so whoever can write to one folder must not get a key for another's this way.
        let mut names = old.names()?.into_iter();
        ensure!(names.next().as_deref() == Some(service.name()), "{} is another service's", path.display());
        self.add_to(folder)?;

        let starts = Timestamp::from_millis(parsed.validity().not_before.timestamp() * 1000);
        let due = (ends - Timestamp::from(SystemTime::now())).millis() < (ends - starts).millis() / 3;
        Ok(if force || due || key_in_use(folder).is_none() {
            Outcome::Renewed { ends: self.certify(folder, service, names)?.ends() }
        } else {
            Outcome::Kept { ends }
        })
    }
}

impl Certificate {
    fn ends(&self) -> Timestamp {
        Timestamp::from_millis(self.parsed().validity().not_after.timestamp() * 1000)
    }

    fn names(&self) -> Result<Vec<String>> {
        let text = |name: &GeneralName<'_>| match *name {
            GeneralName::DNSName(name) => Some(name.to_owned()),
            GeneralName::IPAddress(bytes) => {
                let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
                v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok().map(|it| it.to_string())
            }
            _ => None,
        };
        let parsed = self.parsed();
        let names = parsed.subject_alternative_name()?;
        Ok(names.iter().flat_map(|names| &names.value.general_names).filter_map(text).collect())
    }
}

impl Renewal {
    fn new(name: &'static str, outcome: Result<Outcome>) -> Self {
        Self {
            name,
            outcome: outcome.unwrap_or_else(|error| Outcome::Failed { error: format!("{error:#}") }),
        }
    }

    /// Whether it could not be read or renewed.
    pub fn failed(&self) -> bool {
        matches!(self.outcome, Outcome::Failed { .. })
    }

    /// Whether it was left as it was, with nothing wrong.
    pub fn unchanged(&self) -> bool {
        matches!(self.outcome, Outcome::Kept { .. } | Outcome::Foreign { .. })
    }
}

impl fmt::Display for Renewal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<21}", self.name)?;
        match &self.outcome {
            Outcome::Kept { ends } => write!(f, "good until {ends}"),
            Outcome::Renewed { ends } => write!(f, "renewed until {ends}"),
            Outcome::Extended { ends, old_copies_end } => {
                write!(f, "extended until {ends}; give clients the new {} before {old_copies_end}", tls::CA)
            }
            Outcome::Foreign { ends } => {
                write!(f, "from another authority, so left alone; it ends at {ends}")
            }
            Outcome::Failed { error } => write!(f, "FAILED: {error}"),
        }
    }
}
