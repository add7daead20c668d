//! Sparse codes and dictionaries.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;
use rayon::prelude::*;
use sparsight_coding::{Coder, Joint, JointCoder, Lasso, LassoCoder};
use sparsight_math::random::seeded;
use sparsight_pipeline::Observer;

use crate::arrays::Matrix;
use crate::work::{briefly, interruptibly};

/// Samples that one thread takes by the lasso, and the most that are coded without waking the pool.
const CHUNK: usize = 256;
/// The dictionaries that stay prepared.
const REMEMBERED: usize = 4;

/// The problem that codes solve.
#[pyclass(frozen, from_py_object)]
#[derive(Clone, PartialEq)]
pub struct Penalty {
    lasso: Lasso,
    joint: Option<Joint>,
}

#[pymethods]
impl Penalty {
    /// `joint` holds the joint coder's iterations and tolerance.
    #[new]
    fn new(lambda: f64, nonnegative: bool, joint: Option<(usize, f64)>) -> Self {
        let joint = joint.map(|(iterations, tolerance)| Joint {
            lambda,
            nonnegative,
            iterations,
            tolerance,
            ..Joint::default()
        });
        Self { lasso: Lasso { lambda, nonnegative }, joint }
    }
}

impl Penalty {
    fn coder(&self, dictionary: ArrayView2<f32>) -> sparsight_math::Result<Box<dyn Coder>> {
        Ok(match &self.joint {
            Some(joint) => Box::new(JointCoder::new(dictionary, joint)?),
            None => Box::new(LassoCoder::new(dictionary, &self.lasso)?),
        })
    }
}

/// A dictionary is known by its values, since an array can be changed in place.
struct Prepared {
    dictionary: Array2<f32>,
    penalty: Penalty,
    coder: Arc<dyn Coder>,
}

fn prepared(py: Python, dictionary: ArrayView2<f32>, penalty: &Penalty) -> PyResult<Arc<dyn Coder>> {
    static KNOWN: Mutex<Vec<Prepared>> = Mutex::new(Vec::new());
    let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    fn bytes<'a>(matrix: ArrayView2<'a, f32>) -> Option<(usize, &'a [u8])> {
        Some((matrix.ncols(), bytemuck::cast_slice(matrix.to_slice()?)))
    }
    let is_same =
        |earlier: &&Prepared| earlier.penalty == *penalty && bytes(earlier.dictionary.view()) == bytes(dictionary);
    if let Some(earlier) = known().iter().find(is_same) {
        return Ok(earlier.coder.clone());
    }
    let coder: Arc<dyn Coder> = interruptibly(py, |_| Ok(penalty.coder(dictionary)?))?.into();
    let (dictionary, mut known) = (dictionary.as_standard_layout().into_owned(), known());
    known.insert(0, Prepared { dictionary, penalty: penalty.clone(), coder: coder.clone() });
    known.truncate(REMEMBERED);
    Ok(coder)
}

#[pyfunction]
pub fn encode<'py>(
    py: Python<'py>,
    samples: PyReadonlyArray2<f32>,
    dictionary: PyReadonlyArray2<f32>,
    penalty: Penalty,
) -> PyResult<Matrix<'py>> {
    let (samples, dictionary) = (samples.as_array(), dictionary.as_array());
    let (coder, mut codes) =
        (prepared(py, dictionary, &penalty)?, Array2::zeros((samples.nrows(), dictionary.nrows())));
    let fill = |mut out: ArrayViewMut2<f32>, samples: ArrayView2<f32>| -> Result<Option<f32>> {
        let found = coder.encode(samples)?;
        found.for_each(|sample, atom, code| out[[sample, atom]] = code);
        Ok(found.convergence.filter(|report| !report.converged).map(|report| report.gap))
    };
    if samples.nrows() <= CHUNK
        && penalty.joint.as_ref().is_none_or(|joint| joint.iterations == 0 && joint.tolerance == 0.0)
    {
        briefly(py, || fill(codes.view_mut(), samples))?;
    } else {
        let size = if penalty.joint.is_some() { samples.nrows().max(1) } else { CHUNK };
        interruptibly(py, |watch| {
            let chunks =
                codes.axis_chunks_iter_mut(Axis(0), size).into_par_iter().zip(samples.axis_chunks_iter(Axis(0), size));
            chunks.filter(|_| !watch.is_interrupted()).try_for_each(|(out, samples)| {
                fill(out, samples)?.into_iter().for_each(|gap| {
                    watch.note(&format!("note: the duality gap is {gap:.1e}; raise tolerance or iterations"))
                });
                Ok(())
            })
        })?;
    }
    Ok(codes.into_pyarray(py))
}

#[pyfunction]
pub fn learn_dictionary<'py>(
    py: Python<'py>,
    samples: PyReadonlyArray2<f32>,
    cell_sizes: Vec<usize>,
    size: [usize; 2],
    penalty: Penalty,
    seed: u64,
) -> PyResult<Matrix<'py>> {
    let samples = samples.as_array();
    let atoms = interruptibly(py, |watch| {
        let goes_on = |_, _| !watch.is_interrupted();
        Ok(sparsight_coding::learn_dictionary(
            samples,
            &cell_sizes,
            size,
            seeded(seed),
            |atoms| penalty.coder(atoms),
            goes_on,
        )?)
    })?;
    Ok(atoms.into_pyarray(py))
}
