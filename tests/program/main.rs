//! The real binary, on generated images.
#![cfg(test)]

mod caching;
mod distances;
mod evaluation;
mod models;
mod refusals;
mod sandbox;
