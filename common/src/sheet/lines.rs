//! Turns every kind of line ending into one, so that lines can be counted.

use std::io::{self, Read};

/// Gives `\n` for `\r\n` and for `\r`, and ends with one.
pub(super) struct UnixLines<R> {
    text: R,
    last: u8,
}

impl<R: Read> UnixLines<R> {
    pub fn new(text: R) -> Self {
        Self { text, last: b'\n' }
    }
}

impl<R: Read> Read for UnixLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (length, mut kept) = (self.text.read(buffer)?, 0);
            if length == 0 {
                let ended = buffer.is_empty() || b"\r\n".contains(&std::mem::replace(&mut self.last, b'\n'));
                return if ended { Ok(0) } else { b"\n".as_slice().read(buffer) };
            }
            for index in 0..length {
                let byte = buffer[index];
                if (std::mem::replace(&mut self.last, byte), byte) != (b'\r', b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}
