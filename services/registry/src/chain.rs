//! Reading an ERC-721 token's owner over Ethereum's JSON-RPC.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Context;
use serde::Deserialize;
use serde_json::{Value, json};
use trustmesh_protocol::{Refusal, Result, refusal, require, wallet::Wallet};

/// The selector of `ownerOf(uint256)`.
const OWNER_OF: &str = "0x6352211e";

/// The nodes that the registry believes.
pub struct Chains {
    nodes: BTreeMap<u64, reqwest::Url>,
    http: reqwest::Client,
}

#[derive(Deserialize)]
struct Reply {
    result: Option<String>,
    error: Option<NodeError>,
}

#[derive(Deserialize)]
struct NodeError {
    code: i64,
    message: String,
}

impl Chains {
    pub fn new(nodes: &BTreeMap<String, String>) -> anyhow::Result<Self> {
        let nodes = nodes.iter().map(|(chain, url)| {
            let parsed = chain.parse().ok().zip(url.parse().ok());
            parsed.with_context(|| {
                format!("[settings.chains] needs a chain id and a URL, and {chain:?} has not")
            })
        });
        let http = reqwest::Client::builder()
            .timeout(Duration::from_secs(8))
            .redirect(reqwest::redirect::Policy::none());
        Ok(Self { nodes: nodes.collect::<anyhow::Result<_>>()?, http: http.build()? })
    }

    /// The owner of a token, and the block at which that was read.
    pub async fn owner_of(&self, chain: u64, registry: Wallet, token: [u8; 32]) -> Result<(Wallet, u64)> {
        let served = self.quantity(chain, "eth_chainId").await?;
        require!(
            served == chain,
            Unavailable,
            "the node that is configured for chain {chain} serves chain {served}"
        );
        let block = self.quantity(chain, "eth_blockNumber").await?;
        let call = json!([{ "to": registry, "data": format!("{OWNER_OF}{}", hex::encode(token)) }, format!("{block:#x}")]);
        let word = hex::decode(self.call(chain, "eth_call", call).await?).unwrap_or_default();
        let owner = word
            .strip_prefix(&[0; 12])
            .and_then(|address| address.try_into().ok())
            .filter(|it| *it != [0; 20]);
        let owner = owner.ok_or_else(|| {
            refusal!(WalletProofInvalid, "{registry} on chain {chain} names no owner for the token")
        })?;
        Ok((Wallet(owner), block))
    }

    async fn quantity(&self, chain: u64, method: &str) -> Result<u64> {
        let digits = self.call(chain, method, json!([])).await?;
        u64::from_str_radix(&digits, 16)
            .map_err(|_| refusal!(Unavailable, "the node of chain {chain} answered {method} with no number"))
    }

    /// The hex digits of a call's result.
    async fn call(&self, chain: u64, method: &str, params: Value) -> Result<String> {
        let node = self.nodes.get(&chain).ok_or_else(|| {
            refusal!(
                WalletUnsupported,
                "this mesh has no node for chain {chain}; claim the account itself, eip155:{chain}:0xWALLET"
            )
        })?;
        // The URL may hold an API key.
        let failed = |error: reqwest::Error| -> Refusal {
            refusal!(Unavailable, "the node of chain {chain} failed: {}", error.without_url())
        };
        let request = self
            .http
            .post(node.clone())
            .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        match request.send().await.map_err(failed)?.json().await.map_err(failed)? {
            Reply { error: Some(error), .. }
                if error.code == 3 || error.message.to_lowercase().contains("revert") =>
            {
                Err(refusal!(
                    WalletProofInvalid,
                    "`ownerOf` reverted, so there is no such token on chain {chain}"
                ))
            }
            Reply { error: Some(error), .. } => Err(refusal!(
                Unavailable,
                "the node of chain {chain} failed {method} with code {}",
                error.code
            )),
            Reply { result, .. } => {
                let digits =
                    result.as_deref().and_then(|result| result.strip_prefix("0x")).map(str::to_owned);
                digits.ok_or_else(|| {
                    refusal!(Unavailable, "the node of chain {chain} answered {method} with no result")
                })
            }
        }
    }
}
