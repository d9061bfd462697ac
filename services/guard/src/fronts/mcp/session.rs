//! Keeps each MCP session to the agent that opened it. The server cannot, since it sees all agents as one client.
//!
//! An agent gets the server's id with a seal after it, which only the world's key can make. So any replica can check it.

use http::{HeaderMap, HeaderValue};
use trustmesh_protocol::{Did, Digest, Key, Result, refusal};

use crate::headers::{self, MCP_SESSION};

pub struct Sessions {
    pub key: Key,
    pub agent: Did,
}

impl Sessions {
    /// Turns the server's id, in an answer, into the agent's.
    pub fn seal(&self, answer: &mut HeaderMap) {
        let sealed = answer.remove(MCP_SESSION).and_then(|id| self.sealed(id.to_str().ok()?).try_into().ok());
        answer.extend(sealed.map(|id: HeaderValue| (MCP_SESSION, id)));
    }

    /// Turns the agent's id, in a request, back into the server's.
    pub fn open(&self, request: &mut HeaderMap) -> Result<()> {
        let Some(stated) = headers::only(request, MCP_SESSION.as_str())? else { return Ok(()) };
        // By their digests, so that the time it takes tells nothing of the seal.
        let is_own = |id: &&str| Digest::of([self.sealed(id)]) == Digest::of([stated]);
        let id = stated.rsplit_once('.').map(|(id, _)| id).filter(is_own).and_then(|id| id.parse().ok());
        let id =
            id.ok_or_else(|| refusal!(NotFound, "this agent has no such session; initialize a new one"))?;
        request.insert(MCP_SESSION, id);
        Ok(())
    }

    fn sealed(&self, id: &str) -> String {
        let signature = self.key.sign(format!("trustmesh mcp session\n{}\n{id}", self.agent).as_bytes());
        format!("{id}.{}", Digest::of([signature]))
    }
}
