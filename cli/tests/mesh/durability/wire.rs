//! Any RPC of the contracts, called by its path with raw bytes.

use bytes::{Buf, BufMut, Bytes};
use prost::Message;
use tonic::{
    Request, Status,
    client::Grpc,
    codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
};
use trustmesh_runtime::{Link, Service, tls};

use crate::harness::Mesh;

#[derive(Message)]
struct Files {
    #[prost(message, repeated, tag = "1")]
    files: Vec<File>,
}

#[derive(Message)]
struct File {
    #[prost(string, tag = "2")]
    package: String,
    #[prost(message, repeated, tag = "6")]
    services: Vec<Described>,
}

#[derive(Message)]
struct Described {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, repeated, tag = "2")]
    methods: Vec<Method>,
}

#[derive(Message)]
struct Method {
    #[prost(string, tag = "1")]
    name: String,
}

#[derive(Clone, Debug)]
pub struct Rpc {
    pub package: String,
    /// Such as `LedgerService/Append`.
    pub name: String,
}

impl Rpc {
    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for File { package, services } in Files::decode(trustmesh_api::DESCRIPTORS).unwrap().files {
            for Described { name: service, methods } in services {
                let rpc = |method: Method| Self {
                    package: package.clone(),
                    name: format!("{service}/{}", method.name),
                };
                all.extend(methods.into_iter().map(rpc));
            }
        }
        all
    }

    /// A service that is not named here is taken to be public, so that a new one needs rows in the table.
    pub fn is_public(&self) -> bool {
        !["Feed", "Watch", "Measure", "Gate", "World"]
            .iter()
            .any(|it| self.name.starts_with(&format!("{it}Service/")))
    }

    /// The answer's bytes. The stream of events may stay empty, so that it opens is its answer.
    pub async fn call(&self, channel: &Link, token: Option<&str>, message: Vec<u8>) -> Result<Bytes, Status> {
        let (mut grpc, mut request) = (Grpc::new(channel.clone()), Request::new(message));
        if let Some(token) = token {
            request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
        }
        grpc.ready().await?;
        let path = format!("/{}.{}", self.package, self.name).parse().unwrap();
        let mut answers = grpc.server_streaming(request, path, Raw).await?.into_inner();
        Ok(if self.name.ends_with("/Events") { Bytes::new() } else { answers.message().await?.unwrap() })
    }
}

/// A connection to a service of the mesh that shows no certificate.
pub fn dial_unknown(mesh: &Mesh, to: Service) -> Link {
    let config = mesh.deployment.config(to).unwrap();
    let tls = tls::Client { name: Some(to.name()), ..tls::authority(&config.folder).unwrap() };
    Link::new(&format!("https://{}", config.listen), Some(tls)).unwrap()
}

struct Raw;

impl Codec for Raw {
    type Encode = Vec<u8>;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, message: Vec<u8>, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
