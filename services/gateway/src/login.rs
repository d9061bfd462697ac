//! Logging in: a key signs a single-use challenge, and gets a token for one audience.

use trustmesh_protocol::{
    Duration, Name, Verified,
    documents::Login,
    require,
    token::{self, Claims},
};
use trustmesh_runtime::Answer;

use crate::Gateway;

const CHALLENGE_LIFETIME: Duration = Duration::seconds(60);

impl Gateway {
    pub async fn new_challenge(&self) -> Answer<String> {
        let challenge = hex::encode(rand::random::<[u8; 24]>());
        let insert = sqlx::query("INSERT INTO challenges VALUES ($1, $2)").bind(challenge.as_bytes());
        insert.bind((self.clock.now() + CHALLENGE_LIFETIME).millis()).execute(&self.pool).await?;
        Ok(challenge)
    }

    pub async fn log_in(&self, document: &[u8]) -> Answer<String> {
        let (login, mesh, now) = (Verified::<Login>::parse(document)?, self.log_key.name(), self.clock.now());
        let (header, audience) = (login.header(), &login.audience);
        require!(header.mesh == mesh, MeshMismatch, "`mesh` is {:?}, but this is {mesh}", header.mesh);
        let world = audience.rsplit('/').next().and_then(|slug| slug.parse::<Name>().ok());
        require!(
            audience == mesh || world.is_some_and(|world| *audience == token::world_audience(mesh, &world)),
            ArgumentInvalid,
            "`audience` is {audience:?}; it must be {mesh} or {mesh}/worlds/SLUG"
        );
        let spend = sqlx::query("DELETE FROM challenges WHERE challenge = $1 AND ends > $2")
            .bind(header.id.as_bytes());
        let spent = spend.bind(now.millis()).execute(&self.pool).await?.rows_affected();
        require!(
            spent == 1,
            Unauthenticated,
            "the challenge is unknown, used or over 60 s old; ask for another"
        );
        Ok(Claims::new(mesh, header.issuer, audience, now).sign(&self.key)?)
    }

    pub async fn drop_old_challenges(&self) -> Answer<()> {
        sqlx::query("DELETE FROM challenges WHERE ends <= $1")
            .bind(self.clock.now().millis())
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
