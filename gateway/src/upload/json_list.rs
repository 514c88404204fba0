//! Reads `{"user_ids": [...]}` a batch at a time, so that its length does not matter.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufReader, Read};
use std::sync::OnceLock;

use firstcome_common::Error;
use firstcome_common::text::trim;
use firstcome_sheet::MAX_ROWS;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::{BATCH_ROWS, Listed};
use crate::parse_errors::in_plain_words;

const MAX_VALUE_BYTES: usize = 1 << 20;

/// `pass_on` says whether to go on.
pub(super) fn read<T: Listed>(
    file: impl Read,
    pass_on: impl Fn(Vec<T>) -> bool,
    option: &OnceLock<Value>,
) -> Result<(), Error> {
    let since_value = &Cell::new(0);
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(Metered { file, since_value }));
    let read = json.deserialize_map(List { pass_on: &pass_on, since_value, option }).and_then(|()| json.end());
    read.map_err(|error| Error::Invalid(in_plain_words(error)))
}

/// Ends a value that would otherwise fill the memory before it is found too long.
struct Metered<'a, R> {
    file: R,
    since_value: &'a Cell<usize>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.since_value.replace(self.since_value.get() + buffer.len()) > MAX_VALUE_BYTES {
            return Err(io::Error::other("a value is longer than 1 MiB"));
        }
        self.file.read(buffer)
    }
}

struct List<'a, T> {
    option: &'a OnceLock<Value>,
    pass_on: &'a dyn Fn(Vec<T>) -> bool,
    since_value: &'a Cell<usize>,
}

impl<'de, T: Listed> DeserializeSeed<'de> for List<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, list: D) -> Result<(), D::Error> {
        list.deserialize_seq(self)
    }
}

impl<'de, T: Listed> Visitor<'de> for List<'_, T> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "an object with a list `{}`", T::FIELD)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let (option, mut list) = (self.option, Some(self));
        while let Some(name) = fields.next_key::<String>()? {
            let unknown = || de::Error::custom(format!("unknown or repeated field `{name}`, expected `{}`", T::FIELD));
            match name == T::OPTION {
                true => option.set(fields.next_value()?).map_err(|_| unknown())?,
                false => fields.next_value_seed(list.take().filter(|_| name == T::FIELD).ok_or_else(unknown)?)?,
            }
        }
        match (list.is_none(), option.get().is_some() && T::OPTION_IS_ALONE) {
            (true, true) => Err(de::Error::custom(format!("give either `{}` or `{}`", T::FIELD, T::OPTION))),
            (false, false) => Err(de::Error::missing_field(T::FIELD)),
            _ => Ok(()),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut values: A) -> Result<(), A::Error> {
        let (mut batch, mut count) = (Vec::new(), 0);
        while let Some(value) = values.next_element::<T>()? {
            self.since_value.set(0);
            batch.push(trim(&value).parse().map_err(de::Error::custom)?);
            count += 1;
            if count > MAX_ROWS || (batch.len() == BATCH_ROWS && !(self.pass_on)(std::mem::take(&mut batch))) {
                return Err(de::Error::custom(format!("`{}` has more than {MAX_ROWS} values", T::FIELD)));
            }
        }
        (self.pass_on)(batch);
        if count == 0 { Err(de::Error::custom(format!("`{}` is empty", T::FIELD))) } else { Ok(()) }
    }
}
