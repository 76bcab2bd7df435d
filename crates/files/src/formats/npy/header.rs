//! The header of a `.npy` file, which is a Python dict literal.
//!
//! Only structured dtypes nest, and they are refused at their first bracket. So the parser needs no
//! recursion, and takes linear time on any text.

use std::fmt;

use super::SUPPORTED;
use crate::error::{Cause, bail, ensure, quoted};

/// The three keys of the dict.
#[derive(Debug, PartialEq)]
pub(super) struct Header {
    pub descr: String,
    pub fortran_order: bool,
    pub shape: Vec<usize>,
}

impl Header {
    pub fn parse(text: &str) -> Result<Self, Cause> {
        let (mut descr, mut fortran_order, mut shape) = (None, None, None);
        let mut parser = Parser { rest: text };
        parser.items("{", "}", |parser| {
            let key = parser.string()?;
            parser.expect(":")?;
            let repeated = match key {
                "descr" => descr.replace(parser.descr()?).is_some(),
                "fortran_order" => fortran_order.replace(parser.boolean()?).is_some(),
                "shape" => shape.replace(parser.shape()?).is_some(),
                _ => bail!("the .npy header has the key {}; expected {KEYS}", quoted(key)),
            };
            ensure!(!repeated, "the .npy header has the key {key} twice");
            Ok(())
        })?;
        if !parser.rest.trim().is_empty() {
            return Err(parser.unexpected("its end"));
        }
        let (Some(descr), Some(fortran_order), Some(shape)) = (descr, fortran_order, shape) else {
            bail!("the .npy header lacks a key; expected {KEYS}");
        };
        Ok(Self { descr, fortran_order, shape })
    }
}

const KEYS: &str = "descr, fortran_order and shape";

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = self.shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
        let comma = if self.shape.len() == 1 { "," } else { "" };
        let (descr, order) = (&self.descr, if self.fortran_order { "True" } else { "False" });
        write!(f, "{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({sizes}{comma}), }}")
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    /// Skips spaces, and then `token` if it is next.
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), Cause> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(&quoted(token))) }
    }

    fn unexpected(&self, expected: &str) -> Cause {
        let found = match self.rest.trim() {
            "" => "ends".to_owned(),
            rest => format!("has {}", quoted(&rest.chars().take(24).collect::<String>())),
        };
        Cause(format!("the .npy header {found}; expected {expected}"))
    }

    /// Parses what lies between two brackets, separated by commas.
    fn items(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        self.expect(open)?;
        while !self.eat(close) {
            item(self)?;
            if !self.eat(",") {
                return self.expect(close);
            }
        }
        Ok(())
    }

    fn string(&mut self) -> Result<&'a str, Cause> {
        let quote = ["'", "\""].into_iter().find(|quote| self.eat(quote));
        let Some((text, rest)) = quote.and_then(|quote| self.rest.split_once(quote)) else {
            return Err(self.unexpected("a string in quotes"));
        };
        self.rest = rest;
        Ok(text)
    }

    fn descr(&mut self) -> Result<String, Cause> {
        let structured = self.eat("[") || self.eat("(") || self.eat("{");
        ensure!(!structured, "the dtype is structured; expected {SUPPORTED}");
        Ok(self.string()?.to_owned())
    }

    fn boolean(&mut self) -> Result<bool, Cause> {
        let truth = self.eat("True");
        if truth || self.eat("False") { Ok(truth) } else { Err(self.unexpected("True or False")) }
    }

    fn shape(&mut self) -> Result<Vec<usize>, Cause> {
        let mut sizes = Vec::new();
        self.items("(", ")", |parser| {
            let after = parser.rest.trim_start_matches(|c: char| c.is_ascii_digit());
            let Ok(size) = parser.rest[..parser.rest.len() - after.len()].parse() else {
                return Err(parser.unexpected(&format!("a size from 0 to {}", isize::MAX)));
            };
            // Python 2 ends long integers so.
            parser.rest = after.strip_prefix('L').unwrap_or(after);
            sizes.push(size);
            Ok(())
        })?;
        Ok(sizes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spellings_of_other_writers_parse_alike() {
        let expected = Header { descr: "<f4".into(), fortran_order: true, shape: vec![2, 3] };
        for text in [
            "{'descr': '<f4', 'fortran_order': True, 'shape': (2, 3), }   \n",
            "{\"shape\":(2,3,),\"fortran_order\":True,\"descr\":\"<f4\"}",
            " { 'descr' : '<f4' , 'fortran_order' : True , 'shape' : ( 2L , 3L ) }",
        ] {
            assert_eq!(Header::parse(text).unwrap(), expected, "{text}");
        }
    }
}
