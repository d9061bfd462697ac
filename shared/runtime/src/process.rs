//! A service's tasks, which end together: on a signal, or when one of them fails.

use std::net::SocketAddr;

use anyhow::Result;
use futures::StreamExt;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use trustmesh_protocol::refusal;

use crate::{
    Answer, Server, Stream, interrupted,
    monitor::{self, Stages},
};

/// A running service.
#[derive(Debug)]
pub struct Process {
    /// Ends the listener and the open streams.
    drain: CancellationToken,
    /// Ends the background tasks, once the calls that needed them are over.
    stop: CancellationToken,
    tasks: JoinSet<Result<()>>,
    monitor: Option<SocketAddr>,
}

impl Process {
    /// A process that stops on SIGTERM or SIGINT, and is monitored where `TRUSTMESH_MONITOR` says.
    pub fn new() -> Result<Self> {
        Self::monitored_at(monitor::address()?)
    }

    /// The same, with `/ready` and `/metrics` at this address or nowhere.
    pub fn monitored_at(monitor: Option<SocketAddr>) -> Result<Self> {
        crate::tls::install_provider();
        let (drain, stop) = (CancellationToken::new(), CancellationToken::new());
        let (interrupted, draining) = (interrupted(&[])?, drain.clone());
        tokio::spawn(async move {
            interrupted.await;
            draining.cancel();
        });
        Ok(Self { drain, stop, tasks: JoinSet::new(), monitor })
    }

    /// Cancelled when the process begins to stop. Cancelling it stops the process.
    pub fn draining(&self) -> CancellationToken {
        self.drain.clone()
    }

    /// Runs a task until the process ends. If the task fails, so does the process.
    pub fn spawn(&mut self, task: impl Future<Output = Result<()>> + Send + 'static) {
        let stop = self.stop.clone();
        self.tasks.spawn(async move { stop.run_until_cancelled(task).await.unwrap_or(Ok(())) });
    }

    /// Runs a last step when the process ends.
    pub fn at_exit(&mut self, step: impl Future<Output = Result<()>> + Send + 'static) {
        let stop = self.stop.clone();
        self.tasks.spawn(async move {
            stop.cancelled().await;
            step.await
        });
    }

    /// Runs a service, which sets itself up and returns its server and its routes, until the process stops.
    pub async fn run(mut self, start: impl AsyncFnOnce(&mut Self) -> Result<(Server, Routes)>) -> Result<()> {
        let drain = self.draining();
        let stages = Stages { serving: CancellationToken::new(), draining: drain.clone() };
        let served = async {
            // First, so that a service which is waiting for another can be told from one that is dead.
            if let Some(address) = self.monitor {
                let answering = monitor::bind(address, stages.clone()).await?;
                self.spawn(answering);
            }
            let Some(started) = drain.run_until_cancelled(start(&mut self)).await else { return Ok(()) };
            let (server, routes) = started?;
            let listen = server.listen;
            let serving = server.bind(routes, drain.clone()).await?;
            stages.serving.cancel();
            tracing::info!(%listen, "ready");
            self.alongside(serving).await?
        }
        .await;
        self.stop.cancel();
        self.tasks.join_all().await.into_iter().fold(served, Result::and)
    }

    /// Waits for `work`, unless a task fails first.
    pub async fn alongside<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        tokio::pin!(work);
        loop {
            tokio::select! {
                done = &mut work => return Ok(done),
                Some(ended) = self.tasks.join_next() => ended??,
            }
        }
    }

    /// A stream that ends with `UNAVAILABLE` when the process begins to stop, so that its reader resumes elsewhere.
    pub fn resumable<T: Send + 'static>(
        draining: &CancellationToken,
        items: impl futures::Stream<Item = Answer<T>> + Send + 'static,
    ) -> Stream<T> {
        let ended = futures::stream::once(async {
            Err(refusal!(Unavailable, "the stream was cut; resume it").into())
        });
        items
            .take_until(draining.clone().cancelled_owned())
            .chain(ended)
            .map(|item| item.map_err(Into::into))
            .boxed()
    }
}
