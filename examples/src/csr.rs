/// A matrix in compressed sparse rows.
#[derive(Args)]
pub struct Csr<'a> {
    /// Where each row starts in `col` and `val`, and where the last one ends.
    pub row: &'a [u32],
    pub col: &'a [u32],
    pub val: &'a [f64],
    /// Where each row's diagonal entry is in `val`.
    pub diag: &'a [u32],
}

impl Csr<'_> {
    pub fn row_dot(&self, i: Index, x: &[f64]) -> f64 {
        // Slicing checks the row's range once, where indexing would check each entry.
        let entries = self.row[i] as usize..self.row[i + 1] as usize;
        let products = self.val[entries.clone()].iter().zip(&self.col[entries]);
        products.fold(0.0, |sum, (val, col)| sum + val * x[*col as usize])
    }

    /// The diagonal entry of row `i`.
    pub fn diagonal(&self, i: Index) -> f64 {
        self.val[self.diag[i] as usize]
    }
}
