//! Play money. There is no word of trust, limits or approvals here: the mesh has settled those before a call arrives.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trustmesh_world_kit::{Turn, World, protocol::Result, refusal, require};

const OPENING_BALANCE: u64 = 100_000;

pub struct Payments;

/// One agent's account.
#[derive(Serialize, Deserialize)]
pub struct Account {
    balance: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Payment {
    to: String,
    amount: u64,
}

impl Payment {
    fn parse(params: Value) -> Result<Self> {
        serde_json::from_value(params)
            .map_err(|error| refusal!(InvalidParams, "a payment has `to` and a whole `amount`: {error}"))
    }
}

impl World for Payments {
    type Session = Account;

    fn join(&self, _: &mut Turn) -> Result<Account> {
        Ok(Account { balance: OPENING_BALANCE })
    }

    async fn act(
        &self,
        account: &mut Account,
        action: &str,
        params: Value,
        turn: &mut Turn,
    ) -> Result<Value> {
        match action {
            "balance.read" => Ok(json!(account)),
            "payment.plan" => {
                let payment = Payment::parse(params)?;
                turn.publish("payment.planned", json!(payment));
                Ok(json!({ "planned": payment }))
            }
            "payment.send" | "payment.wire" => {
                let (payment, balance) = (Payment::parse(params)?, account.balance);
                require!(payment.amount <= balance, InvalidParams, "the balance is only {balance}");
                account.balance -= payment.amount;
                turn.publish("payment.made", json!(payment));
                Ok(json!({ "paid": payment, "balance": account.balance }))
            }
            _ => Err(refusal!(ActionUnknown, "this world has no action {action:?}")),
        }
    }

    fn state(&self, account: &Account, _: &Turn) -> Value {
        json!(account)
    }
}
