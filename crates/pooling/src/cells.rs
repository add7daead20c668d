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

    /// Every window of `bins × bins` cells, joined into one row, with its position in the unit square.
    pub fn windows(&self, bins: usize) -> (Array2<f32>, Vec<[f32; 2]>) {
        let [across, down] = self.shape.map(|count| (count + 1).saturating_sub(bins).max(1));
        let (mut windows, mut positions) = (Array2::zeros((across * down, bins * bins * self.atoms())), Vec::new());
        for (index, window) in rows_mut(&mut windows).enumerate() {
            let corner = [index % across, index / across];
            for (bin, out) in window.chunks_exact_mut(self.atoms()).enumerate() {
                let [column, row] = [corner[0] + bin % bins, corner[1] + bin / bins];
                out.copy_from_slice(self.get(row.min(self.shape[1] - 1) * self.shape[0] + column.min(self.shape[0] - 1)));
            }
            positions.push([0, 1].map(|axis| (corner[axis] as f32 + bins as f32 / 2.0) / self.shape[axis] as f32));
        }
        (windows, positions)
    }
}
