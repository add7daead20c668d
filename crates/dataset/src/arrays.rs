//! Numeric arrays from NumPy's `.npy` and MATLAB's `.mat` files.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use matfile::{MatFile, NumericData};
use ndarray::{ArrayD, IxDyn, ShapeBuilder};
use ndarray_npy::{ReadNpyError, read_npy};

use crate::listing::extension;
use crate::{Error, Result};

/// The array in a `.npy` file, or the one named `variable` in a `.mat` file. A lone variable needs no name.
pub fn read_array(path: &Path, variable: Option<&str>) -> Result<ArrayD<f32>> {
    match extension(path).as_str() {
        "npy" => read_numpy(path),
        "mat" => {
            let file = read_matlab(path)?;
            let found = match (variable, file.arrays().as_slice()) {
                (Some(name), _) => file.find_by_name(name),
                (None, [only]) => Some(only),
                (None, _) => None,
            };
            let names: Vec<_> = file.arrays().iter().map(matfile::Array::name).collect();
            let problem =
                format!("holds the variables {}; save one alone, or name it with `variable`", names.join(", "));
            matlab_values(path, found.ok_or_else(|| Error::file(path, problem))?)
        }
        _ => Err(Error::file(path, "is neither .npy nor .mat; save it with numpy.save or scipy.io.savemat")),
    }
}

fn read_numpy(path: &Path) -> Result<ArrayD<f32>> {
    macro_rules! read_as {
        ($($element:ty),*) => {$(
            match read_npy::<_, ArrayD<$element>>(path) {
                Ok(array) => return Ok(array.mapv_into_any(|value| value as f32)),
                Err(ReadNpyError::WrongDescriptor(_)) => {}
                Err(cause) => return Err(Error::file(path, format_args!("{cause}; it must be a file of numpy.save"))),
            }
        )*};
    }
    read_as!(f32, f64, i64, i32, i16, i8, u64, u32, u16, u8);
    Err(Error::file(path, "holds neither integers nor 32- or 64-bit floats; convert it with astype('float32')"))
}

pub(crate) fn read_matlab(path: &Path) -> Result<MatFile> {
    let file = File::open(path).map_err(|cause| Error::file(path, format_args!("{cause}; check the path")))?;
    MatFile::parse(BufReader::new(file))
        .map_err(|_| Error::file(path, "is not a whole MATLAB 5 to 7 file; save it with -v7 or scipy.io.savemat"))
}

pub(crate) fn matlab_values(path: &Path, array: &matfile::Array) -> Result<ArrayD<f32>> {
    macro_rules! real_part {
        ($($variant:ident),*) => {
            match array.data() {
                $(NumericData::$variant { real, imag: None } => real.iter().map(|&value| value as f32).collect(),)*
                _ => return Err(Error::file(path, format_args!("{} is complex; save real numbers", array.name()))),
            }
        };
    }
    let values: Vec<f32> = real_part!(Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Single, Double);
    ArrayD::from_shape_vec(IxDyn(array.size()).f(), values).map_err(|cause| Error::file(path, cause))
}
