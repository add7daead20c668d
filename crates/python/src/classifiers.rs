//! Trained models, and LC-MTJSR on given kernels.

use std::path::PathBuf;

use ndarray::{Array1, Array2, s};
use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use sparsight_classify::{
    Classifier, Fitted, Labels, LcMtjsr, Queries, Reading, Sparse, is_semidefinite, lift_spectrum,
};
use sparsight_dataset::{Dataset, Input, read_text};
use sparsight_pipeline::{Error, Observer, Recipe, Session, preset, skip_unreadable};

use crate::arrays::Matrix;
use crate::work::interruptibly;

/// Queries scored between two looks at the interrupt.
const BAND: usize = 768;

/// The bytes of an image file, or its path.
#[derive(FromPyObject)]
enum Image {
    Bytes(PyBackedBytes),
    Path(PathBuf),
}

fn inputs(images: Vec<Image>) -> Vec<Input> {
    let input = |image| match image {
        Image::Bytes(bytes) => Input::Memory(bytes[..].into()),
        Image::Path(path) => Input::File(path),
    };
    images.into_iter().map(input).collect()
}

/// The attributes of an estimator that say how to train.
#[derive(FromPyObject)]
struct Settings {
    preset: String,
    config: Option<PathBuf>,
    #[pyo3(attribute("_overrides"))]
    overrides: Vec<String>,
    seed: u64,
    cache: Option<PathBuf>,
}

#[pyclass(frozen)]
pub struct Model(sparsight_pipeline::Model);

#[pymethods]
impl Model {
    #[staticmethod]
    fn train(
        py: Python,
        images: Vec<Image>,
        labels: Vec<usize>,
        classes: Vec<String>,
        settings: Settings,
        classifies: bool,
    ) -> PyResult<Self> {
        let inputs = inputs(images).into_iter().zip(labels).collect();
        interruptibly(py, |watch| {
            let text = settings.config.as_deref().map_or_else(
                || Ok(preset(&settings.preset)?.to_owned()),
                |path| read_text(path).map_err(Error::from),
            )?;
            let (recipe, mut dataset) =
                (Recipe::parse(&text, &settings.overrides)?, Dataset::of_inputs(inputs, classes).map_err(Error::from)?);
            let cache = sparsight_cli::open_cache(settings.cache.as_deref(), None)?;
            let session = Session::new(&cache, watch);
            skip_unreadable(&mut dataset, &recipe.image, &session)?;
            let fit = if classifies {
                sparsight_pipeline::Model::train
            } else {
                sparsight_pipeline::Model::without_classifier
            };
            Ok(Self(fit(&dataset, &dataset.whole(settings.seed, Vec::new()).map_err(Error::from)?, &recipe, &session)?))
        })
    }

    #[staticmethod]
    fn load(py: Python, source: Image) -> PyResult<Self> {
        interruptibly(py, |_| match source {
            Image::Bytes(bytes) => Ok(Self(sparsight_pipeline::Model::from_bytes(&bytes)?)),
            Image::Path(path) => Ok(Self(sparsight_pipeline::Model::load(&path)?)),
        })
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        interruptibly(py, |_| {
            sparsight_cli::prepare_model_file(&path)?;
            Ok(self.0.save(&path)?)
        })
    }

    fn to_bytes(&self, py: Python) -> PyResult<Vec<u8>> {
        interruptibly(py, |_| Ok(self.0.to_bytes()?))
    }

    #[getter]
    fn classes(&self) -> Vec<String> {
        self.0.classes().to_vec()
    }

    #[getter]
    fn is_calibrated(&self) -> bool {
        self.0.is_calibrated()
    }

    /// The scores and the decision values.
    fn predict<'py>(&self, py: Python<'py>, images: Vec<Image>) -> PyResult<[Matrix<'py>; 2]> {
        let (inputs, classes) = (inputs(images), self.0.classes().len());
        let matrices = interruptibly(py, |watch| {
            let [mut scores, mut decisions] = [0; 2].map(|_| Array2::zeros((inputs.len(), classes)));
            for (image, guesses) in self.0.predict(&inputs, classes, watch)?.into_iter().enumerate() {
                for guess in guesses? {
                    (scores[[image, guess.class]], decisions[[image, guess.class]]) = (guess.score, guess.decision);
                }
            }
            Ok([scores, decisions])
        })?;
        Ok(matrices.map(|matrix| matrix.into_pyarray(py)))
    }

    fn features<'py>(&self, py: Python<'py>, images: Vec<Image>) -> PyResult<Vec<Matrix<'py>>> {
        let inputs = inputs(images);
        let matrices = interruptibly(py, |watch| {
            let (matrices, failures) = self.0.features(&inputs, watch)?;
            failures.into_iter().flatten().next().map_or(Ok(matrices), |failure| Err(failure.into()))
        })?;
        Ok(matrices.into_iter().map(|matrix| matrix.into_pyarray(py)).collect())
    }
}

#[pyclass(frozen)]
pub struct Representer {
    fitted: Fitted,
    classes: usize,
}

#[pymethods]
impl Representer {
    #[new]
    fn new(
        py: Python,
        kernels: Vec<PyReadonlyArray2<f32>>,
        labels: Vec<usize>,
        lambda: f64,
        by_group: bool,
    ) -> PyResult<Self> {
        let mut kernels: Vec<_> =
            kernels.iter().map(|kernel| kernel.as_array().as_standard_layout().into_owned()).collect();
        let penalty = if by_group { Reading::Group } else { Reading::Quadratic };
        let classifier = Classifier::LcMtjsr(LcMtjsr {
            penalty,
            sparse: Sparse { lambda, ..Sparse::default() },
            ..LcMtjsr::default()
        });
        let classes = labels.last().map_or(0, |last| last + 1);
        interruptibly(py, |watch| {
            for kernel in kernels.iter_mut().filter(|kernel| !is_semidefinite(kernel.view())) {
                watch.note(&format!(
                    "note: a kernel is not positive semidefinite, so its diagonal was raised by {}",
                    lift_spectrum(kernel)?
                ));
            }
            Ok(Self { fitted: classifier.fit(kernels, &Labels::new(labels, classes)?, 0)?.value, classes })
        })
    }

    /// `own` has a row for each kernel.
    fn scores<'py>(
        &self,
        py: Python<'py>,
        cross: Vec<PyReadonlyArray2<f32>>,
        own: PyReadonlyArray2<f32>,
    ) -> PyResult<Matrix<'py>> {
        let (cross, own): (Vec<_>, _) = (cross.iter().map(|matrix| matrix.as_array()).collect(), own.as_array());
        let scores = interruptibly(py, |watch| {
            let (mut scores, mut warnings) = (Array2::zeros((own.ncols(), self.classes)), Vec::new());
            for first in (0..own.ncols()).step_by(BAND).take_while(|_| !watch.is_interrupted()) {
                let rows = first..own.ncols().min(first + BAND);
                let task = |(cross, own): (&ndarray::ArrayView2<f32>, ndarray::ArrayView1<f32>)| Queries {
                    cross: cross.slice(s![rows.clone(), ..]).as_standard_layout().into_owned(),
                    own: Array1::from_iter(own.slice(s![rows.clone()]).iter().copied()),
                };
                let queries: Vec<_> = cross.iter().zip(own.outer_iter()).map(task).collect();
                scores.slice_mut(s![rows, ..]).assign(&self.fitted.scores(&queries)?.report_to(&mut warnings));
            }
            warnings.iter().for_each(|warning| watch.note(&format!("note: {warning}")));
            Ok(scores)
        })?;
        Ok(scores.into_pyarray(py))
    }
}
