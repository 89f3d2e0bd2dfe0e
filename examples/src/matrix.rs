//! Sparse matrices on the host: model problems, and the checks a solver needs.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use warpweft_solvers::CsrBuffers;

/// How far mirrored entries may differ, relative to the size of the entries around them.
const SYMMETRY_TOLERANCE: f64 = 1e-12;

/// A matrix in compressed sparse row form. A row's columns are sorted and distinct. The products
/// and checks are for square ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    /// Row `i` occupies positions `row[i]..row[i + 1]` of `col` and `val`.
    pub row: Vec<u32>,
    /// The column of each entry.
    pub col: Vec<u32>,
    /// The value of each entry.
    pub val: Vec<f64>,
}

/// One value at a zero-based row and column.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub row: u32,
    pub col: u32,
    pub val: f64,
}

impl Matrix {
    /// The 5-point Poisson operator on a `side`² grid: 4 on the diagonal, -1 for each neighbour.
    pub fn poisson(side: usize) -> Result<Self> {
        let offsets = [[0, -1, 0], [0, 0, -1], [0, 0, 0], [0, 0, 1], [0, 1, 0]];
        Self::from_stencil([1, side, side], &offsets)
            .with_context(|| format!("cannot build a 5-point matrix of side {side}"))
    }

    /// The 27-point operator on a `side`³ grid: 26 on the diagonal, -1 for each neighbour.
    pub fn stencil27(side: usize) -> Result<Self> {
        let offsets: Vec<_> = grid_points([3; 3])
            .map(|point| point.map(|coordinate| coordinate as isize - 1))
            .collect();
        Self::from_stencil([side; 3], &offsets)
            .with_context(|| format!("cannot build a 27-point matrix of side {side}"))
    }

    /// `offsets` includes the centre and is sorted, so that each row's columns come out sorted.
    fn from_stencil(extent: [usize; 3], offsets: &[[isize; 3]]) -> Result<Self> {
        ensure!(!extent.contains(&0), "the side must be at least 1");
        let entries = stencil_entries(extent, offsets)
            .context("it has more entries than 32-bit indices can address")?;
        let centre = (offsets.len() - 1) as f64;

        let mut matrix = Self::with_capacity(extent.iter().product(), entries as usize)?;
        for point in grid_points(extent) {
            for &offset in offsets {
                if let Some(column) = neighbour_index(extent, point, offset) {
                    matrix.push(column as u32, if offset == [0; 3] { centre } else { -1.0 });
                }
            }
            matrix.finish_row();
        }
        Ok(matrix)
    }

    /// Sorts `entries`, whose indices are below `rows`, and sums those that share a place.
    pub fn from_entries(rows: u32, mut entries: Vec<Entry>) -> Result<Self> {
        ensure!(
            u32::try_from(entries.len()).is_ok(),
            "the matrix has more entries than 32-bit indices can address"
        );
        let place = |entry: &Entry| (entry.row, entry.col);
        entries.sort_by_key(place);
        let mut places = entries.chunk_by(|a, b| place(a) == place(b)).peekable();

        let mut matrix = Self::with_capacity(rows as usize, entries.len())?;
        for row in 0..rows {
            while let Some(duplicates) = places.next_if(|next| next[0].row == row) {
                let col = duplicates[0].col;
                let sum: f64 = duplicates.iter().map(|entry| entry.val).sum();
                ensure!(
                    sum.is_finite(),
                    "the entries at ({}, {}) add up to {sum}",
                    row + 1,
                    col + 1
                );
                matrix.push(col, sum);
            }
            matrix.finish_row();
        }
        Ok(matrix)
    }

    /// The Kronecker product with itself of the matrix whose sorted `(column, value)` pairs are
    /// `rows`: an operator along a line, applied along both axes of a grid.
    pub fn along_both_axes(rows: &[Vec<(usize, f64)>], columns: usize) -> Result<Self> {
        let entries: usize = rows.iter().map(Vec::len).sum();
        let mut matrix = Self::with_capacity(rows.len().pow(2), entries.pow(2))?;
        for [_, y, x] in grid_points([1, rows.len(), rows.len()]) {
            for (down, vertical) in &rows[y] {
                for (across, horizontal) in &rows[x] {
                    matrix.push((down * columns + across) as u32, vertical * horizontal);
                }
            }
            matrix.finish_row();
        }
        Ok(matrix)
    }

    fn with_capacity(rows: usize, entries: usize) -> Result<Self> {
        let (mut row, mut col, mut val) = (vec![0], Vec::new(), Vec::new());
        row.try_reserve_exact(rows)
            .and_then(|()| col.try_reserve_exact(entries))
            .and_then(|()| val.try_reserve_exact(entries))
            .with_context(|| format!("not enough memory for {entries} entries"))?;
        Ok(Self { row, col, val })
    }

    fn push(&mut self, col: u32, val: f64) {
        self.col.push(col);
        self.val.push(val);
    }

    fn finish_row(&mut self) {
        self.row.push(self.col.len() as u32);
    }

    /// A copy for the device. `diag` may be empty where nothing divides by the diagonal.
    pub fn buffers(&self, diag: Vec<u32>) -> CsrBuffers {
        CsrBuffers {
            row: self.row[..].into(),
            col: self.col[..].into(),
            val: self.val[..].into(),
            diag: diag.into(),
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.row.len() - 1
    }

    /// Each row's diagonal, as a position in `col` and `val`. Fails if any is zero or missing.
    pub fn diagonal_positions(&self) -> Result<Vec<u32>> {
        let diagonal = |i| self.position(i, i).filter(|&k| self.val[k] != 0.0);
        (0..self.rows())
            .map(|i| match diagonal(i) {
                Some(position) => Ok(position as u32),
                None => bail!(
                    "the diagonal is zero or missing in {} of {} rows, first in row {}",
                    (i..self.rows()).filter(|&j| diagonal(j).is_none()).count(),
                    self.rows(),
                    i + 1
                ),
            })
            .collect()
    }

    /// Fails, naming a pair of entries, unless the matrix equals its transpose up to rounding.
    pub fn check_symmetric(&self) -> Result<()> {
        for i in 0..self.rows() {
            for (j, value) in self.row_entries(i) {
                let mirrored = self.value(j, i);
                ensure!(
                    value == mirrored || self.is_rounding_error(value, mirrored, [i, j]),
                    "the matrix is not symmetric: entry ({row}, {col}) is {value:?} \
                     but entry ({col}, {row}) is {mirrored:?}",
                    row = i + 1,
                    col = j + 1
                );
            }
        }
        Ok(())
    }

    fn is_rounding_error(&self, value: f64, mirrored: f64, rows: [usize; 2]) -> bool {
        // An entry that should have cancelled to zero is small only next to the diagonal.
        let diagonal_scale = rows.map(|i| self.value(i, i).abs().sqrt()).iter().product();
        let scale = value.abs().max(mirrored.abs()).max(diagonal_scale);
        (value - mirrored).abs() <= SYMMETRY_TOLERANCE * scale
    }

    /// The product A x.
    ///
    /// # Panics
    ///
    /// If `x` does not have one value per column.
    pub fn multiply(&self, x: &[f64]) -> Vec<f64> {
        assert_eq!(x.len(), self.rows(), "x needs one value per column");
        (0..self.rows()).map(|i| self.row_entries(i).map(|(j, value)| value * x[j]).sum()).collect()
    }

    /// ‖b − A x‖ / ‖b‖, or ‖b − A x‖ when `b` is zero.
    ///
    /// # Panics
    ///
    /// If `b` or `x` does not have one value per row.
    pub fn relative_residual(&self, b: &[f64], x: &[f64]) -> f64 {
        assert_eq!(b.len(), self.rows(), "b needs one value per row");
        let mut residual = self.multiply(x);
        for (product, wanted) in residual.iter_mut().zip(b) {
            *product -= wanted;
        }
        let b_norm = norm(b);
        norm(&residual) / if b_norm == 0.0 { 1.0 } else { b_norm }
    }

    fn row_span(&self, i: usize) -> Range<usize> {
        self.row[i] as usize..self.row[i + 1] as usize
    }

    pub fn row_entries(&self, i: usize) -> impl Iterator<Item = (usize, f64)> {
        self.row_span(i).map(|k| (self.col[k] as usize, self.val[k]))
    }

    fn position(&self, i: usize, j: usize) -> Option<usize> {
        let span = self.row_span(i);
        let within_row = self.col[span.clone()].binary_search(&(j as u32)).ok()?;
        Some(span.start + within_row)
    }

    fn value(&self, i: usize, j: usize) -> f64 {
        self.position(i, j).map_or(0.0, |k| self.val[k])
    }
}

/// The Euclidean norm, scaled so that the squares neither overflow nor vanish.
fn norm(values: &[f64]) -> f64 {
    let largest = values.iter().map(|value| value.abs()).fold(0.0, f64::max);
    let scale = largest.clamp(f64::MIN_POSITIVE, f64::MAX);
    let squares = values.iter().map(|value| (value / scale).powi(2));
    scale * squares.sum::<f64>().sqrt()
}

/// Every point of a grid, the last axis running fastest.
fn grid_points([depth, height, width]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [z, y, x])))
}

/// The place of `point + offset` among `grid_points`, unless it lies outside the grid.
fn neighbour_index(extent: [usize; 3], point: [usize; 3], offset: [isize; 3]) -> Option<usize> {
    (0..3).try_fold(0, |index, axis| {
        let coordinate = point[axis].checked_add_signed(offset[axis])?;
        (coordinate < extent[axis]).then(|| index * extent[axis] + coordinate)
    })
}

/// The number of entries in a stencil's matrix, unless it overflows.
fn stencil_entries(extent: [usize; 3], offsets: &[[isize; 3]]) -> Option<u32> {
    offsets.iter().try_fold(0_u32, |total, offset| {
        let points_with_neighbour = (0..3).try_fold(1_u32, |points, axis| {
            let length = extent[axis].saturating_sub(offset[axis].unsigned_abs());
            points.checked_mul(length.try_into().ok()?)
        })?;
        total.checked_add(points_with_neighbour)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matrix(rows: u32, entries: &[(u32, u32, f64)]) -> Matrix {
        let entries = entries.iter().map(|&(row, col, val)| Entry { row, col, val });
        Matrix::from_entries(rows, entries.collect()).unwrap()
    }

    #[test]
    fn poisson_couples_grid_neighbours() {
        let a = Matrix::poisson(2).unwrap();
        assert_eq!(a.row, [0, 3, 6, 9, 12]);
        assert_eq!(a.col, [0, 1, 2, 0, 1, 3, 0, 2, 3, 1, 2, 3]);
        assert_eq!(a.diagonal_positions().unwrap(), [0, 4, 7, 11]);
        assert_eq!(a.multiply(&[1.0, 2.0, 3.0, 4.0]), [-1.0, 3.0, 7.0, 11.0]);
        assert_eq!(Matrix::poisson(1).unwrap().val, [4.0]);
    }

    #[test]
    fn stencil27_couples_the_whole_cube() {
        let a = Matrix::stencil27(3).unwrap();
        assert_eq!((a.rows(), a.val.len()), (27, 7 * 7 * 7));
        assert!(a.row_entries(13).map(|(j, _)| j).eq(0..27));
        let row_sums = a.multiply(&[1.0; 27]);
        assert_eq!((row_sums[0], row_sums[13]), (26.0 - 7.0, 0.0));
        a.check_symmetric().unwrap();
    }

    #[test]
    fn stencils_refuse_empty_and_oversized_grids() {
        // 29,309 and 543 are the first sides whose entry counts overflow.
        for side in [0, 29_309, usize::MAX] {
            assert!(Matrix::poisson(side).is_err());
        }
        for side in [0, 543, usize::MAX] {
            assert!(Matrix::stencil27(side).is_err());
        }
    }

    #[test]
    fn entries_are_sorted_and_duplicates_summed() {
        let a = matrix(3, &[(2, 1, 1.0), (0, 2, 2.0), (2, 0, 3.0), (2, 1, 4.0)]);
        assert_eq!(a.row, [0, 1, 1, 3]);
        assert_eq!(a.col, [2, 0, 1]);
        assert_eq!(a.val, [2.0, 3.0, 5.0]);
    }

    #[test]
    fn zero_and_missing_diagonals_are_counted() {
        let a = matrix(3, &[(0, 0, 1.0), (1, 1, 0.0), (2, 0, 1.0)]);
        assert_eq!(
            a.diagonal_positions().unwrap_err().to_string(),
            "the diagonal is zero or missing in 2 of 3 rows, first in row 2"
        );
    }

    #[test]
    fn symmetry_allows_rounding_and_nothing_more() {
        let rounded = matrix(2, &[(0, 1, 0.1 + 0.2), (1, 0, 0.3)]);
        rounded.check_symmetric().unwrap();
        let cancelled = matrix(2, &[(0, 0, 1.0), (0, 1, 1e-17), (1, 1, 1.0)]);
        cancelled.check_symmetric().unwrap();
        let one_sided = matrix(2, &[(1, 0, 1e-20)]);
        assert_eq!(
            one_sided.check_symmetric().unwrap_err().to_string(),
            "the matrix is not symmetric: entry (2, 1) is 1e-20 but entry (1, 2) is 0.0"
        );
    }

    #[test]
    fn residual_is_relative_unless_b_is_zero() {
        let identity = matrix(2, &[(0, 0, 1.0), (1, 1, 1.0)]);
        for size in [1e-200, 2.0, 1e200] {
            let residual = identity.relative_residual(&[size, 0.0], &[size / 2.0, 0.0]);
            assert_eq!(residual, 0.5);
        }
        assert_eq!(identity.relative_residual(&[0.0; 2], &[3.0, 4.0]), 5.0);
        let diverged = identity.relative_residual(&[1.0; 2], &[1.0, f64::NAN]);
        assert!(diverged.is_nan());
    }
}
