//! The real binary, on generated images.
#![cfg(test)]

mod caching;
mod distances;
mod evaluation;
mod faults;
mod fetching;
mod folders;
mod models;
mod refusals;
mod reports;
mod sandbox;
mod stages;
