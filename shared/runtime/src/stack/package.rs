//! Finding a disclosure in a gRPC message that is still arriving, to refuse it at the first byte past a limit.

use trustmesh_protocol::{Result, disclosure::Tally};

/// The public RPCs that carry a package, and the number of its field.
const CARRIERS: [(&str, u64); 3] = [
    ("/trustmesh.gateway.v1.GatewayService/Join", 2),
    ("/trustmesh.disclosure.v1.DisclosureService/VerifyDisclosure", 1),
    ("/trustmesh.disclosure.v1.DisclosureService/VerifyDocument", 1),
];
/// A flag and a length come before the message.
pub(super) const PREFIX_BYTES: usize = 5;

/// Walks the fields of one message. What is malformed is left to the decoder.
#[derive(Debug)]
pub(super) struct Screen {
    field: u64,
    next: Next,
    /// The varint that is being read, and how many of its bits have come.
    varint: (u64, u32),
}

#[derive(Debug)]
enum Next {
    Tag,
    Number,
    Length { of_package: bool },
    Bytes { left: usize, package: Option<Tally> },
}

impl Screen {
    /// `None` for an RPC that carries no package.
    pub(super) fn of(path: &str) -> Option<Self> {
        let (_, field) = CARRIERS.into_iter().find(|(carrier, _)| *carrier == path)?;
        Some(Self { field, next: Next::skip(PREFIX_BYTES), varint: (0, 0) })
    }

    /// Takes the next piece of the request's body.
    pub(super) fn read(&mut self, mut piece: &[u8]) -> Result<()> {
        while let Some((&byte, rest)) = piece.split_first() {
            if let Next::Bytes { left, package } = &mut self.next {
                let (inside, rest) = piece.split_at(piece.len().min(*left));
                package.as_mut().map_or(Ok(()), |tally| tally.read(inside))?;
                (*left, piece) = (*left - inside.len(), rest);
                if *left == 0 {
                    self.next = Next::Tag;
                }
                continue;
            }
            let (value, bits) = self.varint;
            (self.varint, piece) = ((value | u64::from(byte & 0x7f).unbounded_shl(bits), bits + 7), rest);
            if byte < 0x80 {
                let (value, _) = std::mem::take(&mut self.varint);
                self.next = self.after(value)?;
            }
        }
        Ok(())
    }

    /// A tag's low three bits are protobuf's wire type.
    fn after(&self, varint: u64) -> Result<Next> {
        Ok(match (&self.next, varint & 7) {
            (Next::Tag, 0) => Next::Number,
            (Next::Tag, 1) => Next::skip(8),
            (Next::Tag, 2) => Next::Length { of_package: varint >> 3 == self.field },
            (Next::Tag, 5) => Next::skip(4),
            (Next::Length { of_package }, _) => {
                let left = usize::try_from(varint).unwrap_or(usize::MAX);
                Next::Bytes { left, package: of_package.then(|| Tally::new(left)).transpose()? }
            }
            _ => Next::Tag,
        })
    }
}

impl Next {
    fn skip(left: usize) -> Self {
        Self::Bytes { left, package: None }
    }
}

#[cfg(test)]
mod tests {
    use trustmesh_protocol::Reason;

    use super::*;

    fn refusal(fields: &[&[u8]], piece: usize) -> Option<Reason> {
        let mut screen = Screen::of(CARRIERS[0].0)?;
        let body = [&[0x12; PREFIX_BYTES][..], &fields.concat()].concat();
        body.chunks(piece).try_for_each(|piece| screen.read(piece)).err().map(|refusal| refusal.reason)
    }

    #[test]
    fn the_package_is_found_after_fields_of_every_type_and_in_no_other() {
        let (at_limit, past_limit) = ([0x80, 0x80, 0x80, 0x10], [0x81, 0x80, 0x80, 0x10]);
        let others: [&[u8]; 5] = [
            &[0x18, 0x92, 0x12],
            &[0x21, 0x12, 0x12, 0x12, 0x12, 0x12, 0x12, 0x12, 0x12],
            &[0x2d, 0x12, 0x12, 0x12, 0x12],
            &[0x0a, 5, 0x12, 0x81, 0x80, 0x80, 0x10],
            &[0x12, 0],
        ];
        for (other, piece) in others.into_iter().flat_map(|other| [1, 3, 100].map(|piece| (other, piece))) {
            assert_eq!(refusal(&[other, &[0x12], &at_limit], piece), None);
            assert_eq!(refusal(&[other, &[0x0a], &past_limit], piece), None);
            assert_eq!(refusal(&[other, &[0x12], &past_limit], piece), Some(Reason::LimitExceeded));
        }
    }
}
