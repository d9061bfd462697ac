//! Gathers calls that are waiting into one, without ever waiting on a timer.

use std::sync::Arc;

use tokio::sync::{Semaphore, mpsc, oneshot};
use trustmesh_protocol::{limits, refusal};

use crate::{Answer, telemetry};

/// Calls that may wait for a batch.
const QUEUE: usize = 4 * limits::BATCH_ITEMS;

struct Waiting<In, Out> {
    input: In,
    bytes: usize,
    trace: telemetry::Trace,
    answer: oneshot::Sender<Answer<Out>>,
}

/// Runs one function over many inputs. A lone call goes at once; under load, batches grow by themselves.
pub struct Batcher<In, Out>(mpsc::Sender<Waiting<In, Out>>);

impl<In: Send + 'static, Out: Send + 'static> Batcher<In, Out> {
    /// Starts gathering, with at most `lanes` batches running at once. `run` gives one output for each input.
    pub fn new<Run>(name: &'static str, lanes: usize, run: impl Fn(Vec<In>) -> Run + Send + 'static) -> Self
    where
        Run: Future<Output = Answer<Vec<Out>>> + Send + 'static,
    {
        let (sender, mut queue) = mpsc::channel::<Waiting<In, Out>>(QUEUE);
        let lanes = Arc::new(Semaphore::new(lanes));
        tokio::spawn(async move {
            let mut left_over = None;
            while let Ok(lane) = lanes.clone().acquire_owned().await {
                let Some(first) = (if left_over.is_some() { left_over.take() } else { queue.recv().await })
                else {
                    break;
                };
                let (mut bytes, mut batch) = (first.bytes, vec![first]);
                while let Ok(next) = queue.try_recv() {
                    bytes += next.bytes;
                    if batch.len() == limits::BATCH_ITEMS || bytes > limits::BATCH_BYTES {
                        left_over = Some(next);
                        break;
                    }
                    batch.push(next);
                }
                // An overloaded mesh does no work for callers that have given up.
                batch.retain(|waiting| !waiting.answer.is_closed());
                if batch.is_empty() {
                    continue;
                }
                let traces = batch.iter().map(|waiting| waiting.trace.clone()).collect();
                let (inputs, answers): (Vec<_>, Vec<_>) =
                    batch.into_iter().map(|it| (it.input, it.answer)).unzip();
                let running = telemetry::shared(name, traces, run(inputs));
                tokio::spawn(async move {
                    let outputs = running.await;
                    drop(lane);
                    match outputs {
                        Ok(outputs) => answers
                            .into_iter()
                            .zip(outputs)
                            .for_each(|(to, output)| drop(to.send(Ok(output)))),
                        Err(fault) => answers.into_iter().for_each(|to| drop(to.send(Err(fault.clone())))),
                    }
                });
            }
        });
        Self(sender)
    }

    /// The output for one input, which takes up `bytes` of a batch.
    pub async fn call(&self, input: In, bytes: usize) -> Answer<Out> {
        let (answer, answered) = oneshot::channel();
        let waiting = Waiting { input, bytes, trace: telemetry::current(), answer };
        self.0
            .try_send(waiting)
            .map_err(|_| refusal!(Overloaded, "{QUEUE} calls are already waiting; try again shortly"))?;
        answered.await.map_err(|_| refusal!(Unavailable, "the call's batch was lost; try again"))?
    }
}
