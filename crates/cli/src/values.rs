//! Parsers for the values of flags. Their errors say what was expected.

use std::fmt::Debug;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use samebits::Value;

type Parsed<T> = Result<T, &'static str>;

pub fn integer<T: FromStr>(text: &str) -> Parsed<T> {
    text.parse().map_err(|_| "expected a 64-bit integer")
}

pub fn count<T: FromStr>(text: &str) -> Parsed<T> {
    text.parse().map_err(|_| "expected a 64-bit integer, 0 or more")
}

pub fn real(text: &str) -> Parsed<f64> {
    text.parse().map_err(|_| "expected a number")
}

/// An integer, exactly however large, or else a float.
pub fn element(text: &str) -> Parsed<Value> {
    match text.parse::<i64>().map(i128::from).or(text.parse::<u64>().map(i128::from)) {
        // Only a float keeps the sign of -0.
        Ok(integer) if integer != 0 => Ok(Value::Int(integer)),
        _ => real(text).map(Value::Float),
    }
}

/// One of the variants of a library enum, whose names the help then lists.
pub fn one_of<T>(
    all: &[T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> + use<T>
where
    T: FromStr<Err: Debug> + Copy + Send + Sync + 'static,
{
    let names = PossibleValuesParser::new(all.iter().copied().map(name));
    names.map(|text| text.parse().expect("an enum parses its own names"))
}
