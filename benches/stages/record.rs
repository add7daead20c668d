//! Timing, the table of stages, and the files for the peers.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use ndarray::Array2;
use serde_json::{Map, Value, json};
use sparsight_math::{gram, random, set_product, shifted_inverse, symmetric_eigen};

/// Short work is repeated for about this long, and its best time counts.
const PATIENCE: Duration = Duration::from_millis(700);

/// What a stage would take if done plainly in single precision. A share above 100% means that it takes less.
pub enum Work {
    Operations(usize),
    /// Read and written.
    Bytes(usize),
}

pub struct Record {
    scratch: PathBuf,
    results: Map<String, Value>,
    /// The machine's operations and bytes in a second.
    rates: [f64; 2],
}

/// The result of `work`, and its shortest time in seconds on one thread.
pub fn timed<T: Send>(mut work: impl FnMut() -> Result<T> + Send) -> Result<(T, f64)> {
    rayon::ThreadPoolBuilder::new().num_threads(1).build()?.install(|| {
        let (begin, mut shortest) = (Instant::now(), f64::INFINITY);
        loop {
            let start = Instant::now();
            let value = black_box(work()?);
            shortest = shortest.min(start.elapsed().as_secs_f64());
            if begin.elapsed() > PATIENCE {
                return Ok((value, shortest));
            }
        }
    })
}

impl Record {
    /// Measures the machine.
    pub fn new(scratch: &Path) -> Result<Self> {
        let (matrix, mut out) = (random::uniform(&mut random::seeded(0), 1536, 1536), Array2::zeros((1536, 1536)));
        let (_, product) = timed(|| {
            set_product(out.view_mut(), matrix.view(), matrix.view());
            Ok(())
        })?;
        let (from, mut to) = (vec![1u8; 1 << 28], vec![2u8; 1 << 28]);
        let (_, copy) = timed(|| {
            black_box(&mut to).copy_from_slice(&from);
            Ok(())
        })?;
        let (rates, square) = ([2.0 * 1536f64.powi(3) / product, 2.0 * from.len() as f64 / copy], gram(matrix.view()));
        println!("One thread multiplies at {:.0} GFLOP/s and copies at {:.0} GB/s.\n", rates[0] / 1e9, rates[1] / 1e9);
        println!("| Stage | Input | Time | Share of the machine's rate |\n|---|---|---|---|");
        let mut record = Self { scratch: scratch.to_owned(), results: Map::new(), rates };
        record.time("Inverse", "1,536 × 1,536", Work::Operations(2 * 1536usize.pow(3)), || {
            Ok(shifted_inverse(square.view(), 1.0))
        })?;
        record.time("Eigenvectors", "384 × 384", Work::Operations(18 * 384usize.pow(3)), || {
            Ok(symmetric_eigen(square.slice(ndarray::s![..384, ..384]))?)
        })?;
        Ok(record)
    }

    /// Times `work`, prints its row, and keeps the time under `stage`, where the last input wins.
    pub fn time<T: Send>(
        &mut self,
        stage: &str,
        input: &str,
        amount: Work,
        work: impl FnMut() -> Result<T> + Send,
    ) -> Result<T> {
        let (value, seconds) = timed(work)?;
        let (share, rate) = match amount {
            Work::Operations(count) => (count as f64 / self.rates[0], "products"),
            Work::Bytes(count) => (count as f64 / self.rates[1], "memory"),
        };
        println!(
            "| {stage} | {input} | {:.2?} | {:.0}% of {rate} |",
            Duration::from_secs_f64(seconds),
            100.0 * share / seconds
        );
        self.note(stage, json!(seconds));
        Ok(value)
    }

    pub fn note(&mut self, name: &str, value: Value) {
        self.results.insert(name.to_owned(), value);
    }

    pub fn save(&self, name: &str, array: &impl ndarray_npy::WriteNpyExt) -> Result<()> {
        Ok(ndarray_npy::write_npy(self.scratch.join(format!("{name}.npy")), array)?)
    }

    pub fn finish(self) -> Result<()> {
        Ok(std::fs::write(self.scratch.join("ours.json"), serde_json::to_string_pretty(&self.results)?)?)
    }
}
