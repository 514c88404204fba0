//! The `csv` crate reads any text as something, and a stray quote then swallows rows without a word.

use std::io::{self, Read};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    CellStart,
    Bare,
    Quoted,
    /// It ends the cell, unless another follows at once.
    AtQuote,
    AfterQuoted,
}

/// Passes text on for as long as its quotes keep to RFC 4180, with `\n` for every line ending and without the
/// spaces that would hide an opening quote.
pub(super) struct Strict<R> {
    pub text: R,
    delimiter: u8,
    place: Place,
    last: u8,
    line: u64,
    quoted_since: u64,
    is_broken: bool,
    pub has_ended: bool,
}

pub(super) fn rows<R: Read>(text: R, delimiter: u8) -> csv::Reader<Strict<R>> {
    let (place, is_broken, has_ended) = (Place::CellStart, false, false);
    let text = Strict { text, delimiter, place, last: 0, line: 1, quoted_since: 0, is_broken, has_ended };
    csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text)
}

impl<R> Strict<R> {
    /// The byte to pass on, if any.
    fn step(&mut self, byte: u8) -> Option<u8> {
        let byte = match (std::mem::replace(&mut self.last, byte), byte) {
            (b'\r', b'\n') => return None,
            (_, b'\r') => b'\n',
            _ => byte,
        };
        self.line += u64::from(byte == b'\n');
        self.place = match (self.place, byte) {
            (Place::Quoted, b'"') => Place::AtQuote,
            (Place::Quoted, _) | (Place::AtQuote, b'"') => Place::Quoted,
            _ if byte == self.delimiter || byte == b'\n' => Place::CellStart,
            (Place::CellStart, b' ') => return None,
            (Place::CellStart, b'"') => {
                self.quoted_since = self.line;
                Place::Quoted
            }
            (Place::CellStart | Place::Bare, _) => Place::Bare,
            (Place::AtQuote | Place::AfterQuoted, _) => {
                self.is_broken = byte != b' ';
                Place::AfterQuoted
            }
        };
        Some(byte)
    }
}

impl<R: Read> Read for Strict<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut kept = 0;
        while kept == 0 && !self.has_ended && !self.is_broken {
            let length = self.text.read(buffer)?;
            (self.has_ended, self.is_broken) = (length == 0, length == 0 && self.place == Place::Quoted);
            for index in 0..length {
                match self.step(buffer[index]) {
                    _ if self.is_broken => break,
                    Some(byte) => (buffer[kept], kept) = (byte, kept + 1),
                    None => {}
                }
            }
        }
        if kept == 0 && self.is_broken {
            let advice = r#"a quoted cell ends with a quote, and one inside it is written twice, as in "a ""b"" c""#;
            return Err(io::Error::other(format!("line {}: a quote is left open; {advice}", self.quoted_since)));
        }
        Ok(kept)
    }
}
