//! Codes pooled in the cells of a grid.

use ndarray::Array2;
use sparsight_math::matrix::rows_mut;

use crate::Combine;

/// The cell, counted row by row, of an `[x, y]` position in a cut of the unit square into `[columns, rows]`.
pub fn cell_of(position: [f32; 2], shape: [usize; 2]) -> usize {
    let [column, row] = [0, 1].map(|axis| ((position[axis] * shape[axis] as f32) as usize).min(shape[axis].max(1) - 1));
    row * shape[0] + column
}

/// The indices of the positions in each cell of a `grid × grid` cut.
pub fn members_by_cell(positions: &[[f32; 2]], grid: usize) -> Vec<Vec<usize>> {
    let mut cells = vec![Vec::new(); grid.max(1).pow(2)];
    positions.iter().enumerate().for_each(|(index, &position)| cells[cell_of(position, [grid; 2])].push(index));
    cells
}

/// One pooled vector for each cell of a grid. Codes for a cell or an atom that it lacks are ignored.
#[derive(Debug)]
pub struct Cells {
    kind: Combine,
    shape: [usize; 2],
    values: Array2<f32>,
}

impl Cells {
    /// An empty grid of `[columns, rows]`, for codes over `atoms` atoms.
    pub fn new(kind: Combine, shape: [usize; 2], atoms: usize) -> Self {
        let shape = shape.map(|count| count.max(1));
        Self { kind, shape, values: Array2::zeros((shape[0] * shape[1], atoms)) }
    }

    /// The columns and the rows.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    pub(crate) fn atoms(&self) -> usize {
        self.values.ncols()
    }

    pub(crate) fn get(&self, cell: usize) -> &[f32] {
        sparsight_math::matrix::row(&self.values, cell)
    }

    /// Pools the magnitude of one code.
    #[inline]
    pub fn add(&mut self, cell: usize, atom: usize, code: f32) {
        if let Some(total) = self.values.get_mut([cell, atom]) {
            self.kind.merge(std::slice::from_mut(total), &[code.abs()]);
        }
    }

    /// Pools a whole vector, signs and all.
    pub fn add_vector(&mut self, cell: usize, vector: &[f32]) {
        if let Some(totals) = rows_mut(&mut self.values).nth(cell) {
            self.kind.merge(totals, vector);
        }
    }
}
