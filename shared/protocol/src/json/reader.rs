//! One pass that checks JSON and writes its canonical form.

use std::{borrow::Cow, cmp::Ordering, fmt::Write};

use super::{Canonical, Member};
use crate::{Reason, Refusal, Result};

/// Every integer of this many digits is a double, and prints as it is written.
const SAFE_DIGITS: usize = 15;

pub(super) fn read(input: &str, max_depth: usize) -> Result<Canonical<'_>> {
    let mut reader = Reader {
        input,
        at: 0,
        max_depth,
        out: String::with_capacity(input.len()),
        members: Vec::with_capacity(16),
    };
    reader.value(0)?;
    match reader.next_token() {
        None => Ok(Canonical { text: reader.out, members: reader.members }),
        Some(_) => Err(reader.unexpected("the end of the input")),
    }
}

struct Reader<'a> {
    input: &'a str,
    at: usize,
    max_depth: usize,
    out: String,
    /// The members of every object that is still open; the outermost's stay for the caller.
    members: Vec<Member<'a>>,
}

impl<'a> Reader<'a> {
    fn value(&mut self, depth: usize) -> Result<()> {
        match self.next_token() {
            Some(b'{' | b'[') if depth == self.max_depth => {
                let refusal = self.invalid(format_args!("nested more than {} deep", self.max_depth));
                Err(refusal.because(Reason::LimitExceeded))
            }
            Some(b'{') => self.object(depth),
            Some(b'[') => self.sequence(b'[', b']', |reader| reader.value(depth + 1)),
            Some(b'"') => self.string().map(drop),
            Some(b'-' | b'0'..=b'9') => self.number(),
            _ => {
                let word = ["true", "false", "null"].into_iter().find(|word| self.rest().starts_with(word));
                let word = word.ok_or_else(|| self.unexpected("a value"))?;
                self.at += word.len();
                self.out.push_str(word);
                Ok(())
            }
        }
    }

    fn sequence(&mut self, open: u8, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.copy(open);
        if self.copy(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if self.copy(close) {
                return Ok(());
            }
            if !self.copy(b',') {
                return Err(self.unexpected(&format!("`,` or `{}`", char::from(close))));
            }
        }
    }

    fn object(&mut self, depth: usize) -> Result<()> {
        let (first, body) = (self.members.len(), self.out.len() + 1);
        self.sequence(b'{', b'}', |reader| reader.member(depth))?;

        let members = &mut self.members[first..];
        if !members.is_sorted_by(|a, b| utf16_order(&a.key, &b.key).is_lt()) {
            members.sort_unstable_by(|a, b| utf16_order(&a.key, &b.key));
            if let Some(pair) = members.windows(2).find(|pair| pair[0].key == pair[1].key) {
                let key = pair[0].key.to_string();
                return Err(self.invalid(format_args!("the key {key:?} is repeated in the object that ends")));
            }
            let unsorted = self.out.split_off(body);
            for member in members {
                let start = self.out.len();
                self.out.push_str(&unsorted[member.span.start - body..member.span.end - body]);
                member.value_at = start + (member.value_at - member.span.start);
                member.span = start..self.out.len();
                self.out.push(',');
            }
            self.out.pop();
            self.out.push('}');
        }
        if depth > 0 {
            self.members.truncate(first);
        }
        Ok(())
    }

    fn member(&mut self, depth: usize) -> Result<()> {
        if self.next_token() != Some(b'"') {
            return Err(self.unexpected("a key in double quotes"));
        }
        let start = self.out.len();
        let key = self.string()?;
        if !self.copy(b':') {
            return Err(self.unexpected("`:`"));
        }
        let value_at = self.out.len();
        self.value(depth + 1)?;
        self.members.push(Member { key, span: start..self.out.len(), value_at });
        Ok(())
    }

    /// Writes the string at the cursor, and returns what it says.
    fn string(&mut self) -> Result<Cow<'a, str>> {
        let start = self.at;
        self.at += 1;
        let plain = self.plain_run();
        if self.skip(b"\"") {
            self.out.push_str(&self.input[start..self.at]);
            return Ok(Cow::Borrowed(plain));
        }
        let mut text = plain.to_owned();
        while !self.skip(b"\"") {
            if !self.skip(b"\\") {
                return Err(self.unexpected("`\"` or an escape"));
            }
            text.push(self.escape()?);
            text.push_str(self.plain_run());
        }
        write_string(&mut self.out, &text);
        Ok(Cow::Owned(text))
    }

    fn plain_run(&mut self) -> &'a str {
        let special = |byte: u8| (byte == b'"') | (byte == b'\\') | (byte < 0x20);
        let rest = self.rest();
        // Whole blocks are tested without a branch, which the compiler turns into vector instructions.
        let blocks = rest.as_bytes().as_chunks::<16>().0.iter();
        let clear =
            16 * blocks.take_while(|block| !block.iter().fold(false, |any, &b| any | special(b))).count();
        let length = clear + rest.as_bytes()[clear..].iter().take_while(|&&byte| !special(byte)).count();
        self.at += length;
        &rest[..length]
    }

    fn escape(&mut self) -> Result<char> {
        if self.skip(b"u") {
            let high = self.code_unit()?;
            let paired = (0xd800..0xdc00).contains(&high) && self.skip(b"\\") && self.skip(b"u");
            let low = if paired { Some(self.code_unit()?) } else { None };
            let decoded = char::decode_utf16([high].into_iter().chain(low)).next().and_then(|unit| unit.ok());
            return decoded.ok_or_else(|| self.invalid(format_args!("the lone surrogate \\u{high:04x}")));
        }
        let escaped = match self.peek() {
            Some(byte @ (b'"' | b'\\' | b'/')) => char::from(byte),
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => return Err(self.unexpected("an escape")),
        };
        self.at += 1;
        Ok(escaped)
    }

    fn code_unit(&mut self) -> Result<u16> {
        let mut unit = [0; 2];
        hex::decode_to_slice(self.rest().get(..4).unwrap_or_default(), &mut unit)
            .map_err(|_| self.unexpected("four hex digits"))?;
        self.at += 4;
        Ok(u16::from_be_bytes(unit))
    }

    fn number(&mut self) -> Result<()> {
        let start = self.at;
        self.skip(b"-");
        if !self.skip(b"0") {
            self.digits()?;
        }
        let integer_end = self.at;
        if self.skip(b".") {
            self.digits()?;
        }
        if self.skip(b"eE") {
            self.skip(b"+-");
            self.digits()?;
        }
        let (literal, is_integer) = (&self.input[start..self.at], self.at == integer_end);
        if is_integer && literal.len() <= SAFE_DIGITS && literal != "-0" {
            self.out.push_str(literal);
            return Ok(());
        }
        let value = literal.parse::<f64>().ok().filter(|value| value.is_finite());
        let value = value.ok_or_else(|| self.invalid(format_args!("the number {literal} is not finite")))?;
        // `Display` gives the shortest digits that name the double, padded with zeros, as canonical form does.
        if is_integer && value.to_string() != literal {
            return Err(
                self.invalid(format_args!("the integer {literal} would become {value}; send it as a string"))
            );
        }
        self.out.push_str(ryu_js::Buffer::new().format_finite(value));
        Ok(())
    }

    fn digits(&mut self) -> Result<()> {
        match self.rest().bytes().take_while(u8::is_ascii_digit).count() {
            0 => Err(self.unexpected("a digit")),
            count => {
                self.at += count;
                Ok(())
            }
        }
    }

    fn rest(&self) -> &'a str {
        &self.input[self.at..]
    }

    fn peek(&self) -> Option<u8> {
        self.input.as_bytes().get(self.at).copied()
    }

    fn skip(&mut self, any_of: &[u8]) -> bool {
        let found = self.peek().is_some_and(|byte| any_of.contains(&byte));
        self.at += usize::from(found);
        found
    }

    fn next_token(&mut self) -> Option<u8> {
        while matches!(self.peek(), Some(b' ' | b'\t' | b'\r' | b'\n')) {
            self.at += 1;
        }
        self.peek()
    }

    /// Copies the punctuation to the output, if it comes next.
    fn copy(&mut self, punctuation: u8) -> bool {
        let found = self.next_token() == Some(punctuation);
        if found {
            self.at += 1;
            self.out.push(char::from(punctuation));
        }
        found
    }

    #[cold]
    fn unexpected(&self, expected: &str) -> Refusal {
        match self.rest().chars().next() {
            Some(found) => self.invalid(format_args!("expected {expected} but found {found:?}")),
            None => self.invalid(format_args!("expected {expected} but the input ends")),
        }
    }

    #[cold]
    fn invalid(&self, what: std::fmt::Arguments<'_>) -> Refusal {
        let before = &self.input[..self.at];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        Refusal::new(Reason::JsonInvalid, format!("{what} (line {line}, column {column})"))
    }
}

fn utf16_order(a: &str, b: &str) -> Ordering {
    if a.is_ascii() { a.cmp(b) } else { a.encode_utf16().cmp(b.encode_utf16()) }
}

fn write_string(out: &mut String, text: &str) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\u{8}' => out.push_str("\\b"),
            '\u{c}' => out.push_str("\\f"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            ..' ' => write!(out, "\\u{:04x}", u32::from(c)).expect("a String takes any write"),
            _ => out.push(c),
        }
    }
    out.push('"');
}
