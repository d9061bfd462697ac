//! An HTTP/2 server that echoes each call's message, and misbehaves on request.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use bytes::Bytes;
use futures::FutureExt;
use h2::{Reason, RecvStream, server::SendResponse};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mood {
    Answers,
    /// Reads calls and answers pings, but holds its answers back.
    Holds,
    /// Resets each call with this reason.
    Resets(Reason),
    /// Finishes its calls after a GOAWAY, and takes no more connections.
    Drains,
    /// Closes its connections over too many pings.
    Objects,
    /// Touches none of its sockets, as a paused process.
    Frozen,
    /// The same for the connections that it has, while it answers on new ones: another process has its address.
    Replaced,
}

/// Dropping it closes every socket, as a kill does.
pub struct Mock {
    pub address: SocketAddr,
    mood: watch::Sender<Mood>,
    calls: Arc<AtomicUsize>,
    _listening: JoinSet<()>,
}

impl Mock {
    pub async fn start() -> Self {
        let (listener, mood) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), watch::Sender::new(Mood::Answers));
        let (address, calls) = (listener.local_addr().unwrap(), Arc::<AtomicUsize>::default());
        let (moods, counted) = (mood.subscribe(), calls.clone());
        let listen = async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                if *moods.borrow() != Mood::Drains {
                    connections.spawn(converse(socket, moods.clone(), counted.clone()));
                }
            }
        };
        Self { address, mood, calls, _listening: JoinSet::from_iter([listen]) }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn turn(&self, mood: Mood) {
        self.mood.send_replace(mood);
    }

    /// How many calls have reached it.
    pub fn calls(&self) -> usize {
        self.calls.load(SeqCst)
    }
}

async fn converse(
    socket: TcpStream,
    mut moods: watch::Receiver<Mood>,
    calls: Arc<AtomicUsize>,
) -> Option<()> {
    let first = *moods.wait_for(|mood| *mood != Mood::Frozen).await.ok()?;
    socket.set_nodelay(true).ok()?;
    let mut connection = h2::server::handshake(socket).await.ok()?;
    loop {
        let mood = *moods.borrow_and_update();
        match mood {
            Mood::Drains => connection.graceful_shutdown(),
            Mood::Objects => connection.abrupt_shutdown(Reason::ENHANCE_YOUR_CALM),
            _ => {}
        }
        let frozen = mood == Mood::Frozen || (mood == Mood::Replaced && first != Mood::Replaced);
        tokio::select! {
            biased;
            changed = moods.changed() => changed.ok()?,
            call = connection.accept(), if !frozen => {
                let (request, respond) = call?.ok()?;
                calls.fetch_add(1, SeqCst);
                tokio::spawn(answer(request.into_body(), respond, moods.clone()).map(drop));
            }
        }
    }
}

async fn answer(
    mut body: RecvStream,
    mut respond: SendResponse<Bytes>,
    mut moods: watch::Receiver<Mood>,
) -> Option<()> {
    let mut message = Vec::new();
    while let Some(data) = body.data().await.transpose().ok()? {
        body.flow_control().release_capacity(data.len()).ok()?;
        message.extend_from_slice(&data);
    }
    let mood = *moods.wait_for(|mood| *mood != Mood::Holds).await.ok()?;
    if let Mood::Resets(reason) = mood {
        respond.send_reset(reason);
        return None;
    }
    let mut stream = respond.send_response(http::Response::new(()), false).ok()?;
    stream.send_data(message.into(), false).ok()?;
    stream.send_trailers(http::HeaderMap::from_iter([("grpc-status".parse().ok()?, 0.into())])).ok()
}
