//! A proxy in front of a test's Postgres, which loses one chosen message of a transaction, or its reply.

use std::{net::SocketAddr, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

/// The code that opens a request for TLS, after which the client starts over.
const TLS_REQUEST: [u8; 4] = 80_877_103_u32.to_be_bytes();

/// A message of the Postgres protocol: its type, and how its body starts.
pub type Step = (u8, &'static str);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// The connection breaks before the message arrives.
    Write,
    /// It breaks once Postgres has answered.
    Reply,
    /// The answer never comes, and both sockets stay open.
    Silence,
}

type Armed = Arc<Mutex<Option<(Step, Loss)>>>;

pub struct Proxy {
    pub address: SocketAddr,
    armed: Armed,
}

impl Proxy {
    pub async fn start(postgres: SocketAddr) -> Self {
        let (listener, armed) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Armed::default());
        let proxy = Self { address: listener.local_addr().unwrap(), armed: armed.clone() };
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, postgres, armed.clone()));
            }
        });
        proxy
    }

    pub fn lose(&self, step: Step, loss: Loss) {
        *self.armed.lock() = Some((step, loss));
    }

    pub fn has_struck(&self) -> bool {
        self.armed.lock().is_none()
    }
}

async fn relay(mut client: TcpStream, postgres: SocketAddr, armed: Armed) -> io::Result<()> {
    let mut server = TcpStream::connect(postgres).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let struck = Mutex::new(None);
    let requests = async {
        let (mut typed, mut in_transaction) = (false, false);
        loop {
            let kind = if typed { Some(from_client.read_u8().await?) } else { None };
            let length = from_client.read_u32().await?;
            let mut body = vec![0; length as usize - 4];
            from_client.read_exact(&mut body).await?;
            typed |= body != TLS_REQUEST;
            let is = |(wanted, start): Step| kind == Some(wanted) && body.starts_with(start.as_bytes());
            in_transaction |= is((b'Q', "BEGIN"));
            let due = armed.lock().take_if(|(step, _)| in_transaction && is(*step));
            in_transaction &= !is((b'Q', "COMMIT")) && !is((b'Q', "ROLLBACK"));
            match due {
                Some((_, Loss::Write)) => return io::Result::Ok(()),
                Some((_, loss)) => *struck.lock() = Some(loss),
                None => {}
            }
            to_server.write_all(&[kind.as_slice(), &length.to_be_bytes(), &body].concat()).await?;
        }
    };
    let replies = async {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let read = from_server.read(&mut buffer).await?;
            if read == 0 || struck.lock().is_some() {
                return io::Result::Ok(());
            }
            to_client.write_all(&buffer[..read]).await?;
        }
    };
    let ended = tokio::select! { ended = requests => ended, ended = replies => ended };
    if *struck.lock() == Some(Loss::Silence) {
        std::future::pending::<()>().await;
    }
    ended
}
