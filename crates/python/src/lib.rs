//! The native half of the Python package. `python/sparsight` converts and checks arguments, and documents them.

mod arrays;
mod classifiers;
mod coders;
mod work;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::arrays::{chi2_distances, dense_sift, pyramid_pool};
    #[pymodule_export]
    use crate::classifiers::{Model, Representer};
    #[pymodule_export]
    use crate::coders::{Penalty, encode, learn_dictionary};
    use crate::work::interruptibly;
    #[pymodule_export]
    use crate::work::set_threads;

    #[pyfunction]
    fn main(py: Python, words: Vec<OsString>) -> u8 {
        py.detach(|| sparsight_cli::main(words))
    }

    #[pyfunction]
    fn call(py: Python, words: Vec<OsString>) -> PyResult<String> {
        interruptibly(py, |watch| Ok(sparsight_cli::call(words, watch)?.to_string()))
    }
}
