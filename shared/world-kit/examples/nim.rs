//! Nim: agent and world take 1 to 3 stones in turn, and whoever takes the last one wins.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trustmesh_world_kit::{
    Turn, World,
    protocol::{Duration, Result, documents::Outcome},
    require,
};

/// The world.
pub struct Nim;

/// What it keeps for one agent.
#[derive(Serialize, Deserialize)]
pub struct Game {
    stones: u64,
    won: bool,
}

impl World for Nim {
    type Session = Game;

    const TURN_TIMEOUT: Option<Duration> = Some(Duration::minutes(1));

    fn join(&self, _: &mut Turn) -> Result<Game> {
        Ok(Game { stones: 10, won: false })
    }

    async fn act(&self, game: &mut Game, _action: &str, params: Value, turn: &mut Turn) -> Result<Value> {
        require!(game.stones > 0, InvalidParams, "the game is over; leave to get the receipt");
        let (take, most) = (params["stones"].as_u64().unwrap_or(0), game.stones.min(3));
        require!((1..=most).contains(&take), InvalidParams, "`stones` must be from 1 to {most}");
        game.stones -= take;
        if game.stones == 0 {
            game.won = true;
            turn.publish("nim.won", json!({ "agent": turn.agent }));
        } else {
            let reply = (game.stones % 4).max(1);
            game.stones -= reply;
            turn.tell("nim.replied", json!({ "took": reply }));
        }
        Ok(json!(game))
    }

    fn state(&self, game: &Game, _: &Turn) -> Value {
        json!(game)
    }

    fn leave(&self, game: &Game, turn: &mut Turn) {
        match game.won {
            true => turn.attest(Outcome::Success, 1.0),
            false => turn.attest(Outcome::Partial, 0.5),
        };
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    trustmesh_world_kit::run(Nim, std::env::args().nth(1).unwrap_or("nim".into())).await
}
