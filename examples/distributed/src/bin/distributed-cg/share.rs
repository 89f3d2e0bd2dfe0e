//! One rank's share of a matrix.

use std::collections::BTreeSet;

use anyhow::Result;
use warpweft::{Buffer, Handle};
use warpweft_examples::matrix::Matrix;
use warpweft_mpi::{Halo, World};

use warpweft_solvers::CsrBuffers;

use crate::kernels::PartBuffers;

pub struct Share {
    /// The matrix's row for each of this rank's.
    pub rows: Vec<usize>,
    pub part: PartBuffers,
    pub halo: Handle<Halo>,
}

impl Share {
    /// The ranks get runs of rows whose lengths differ by one at most.
    pub fn new(matrix: &Matrix, world: &mut Handle<World>) -> Result<Self> {
        let starts: Vec<_> =
            (0..=world.size()).map(|rank| matrix.rows() * rank / world.size()).collect();
        let own = starts[world.rank()]..starts[world.rank() + 1];
        let far_columns = |row: usize| {
            matrix.row_entries(row).map(|(column, _)| column).filter(|column| !own.contains(column))
        };
        let (edge, inner): (Vec<_>, Vec<_>) =
            own.clone().partition(|row| far_columns(*row).next().is_some());
        let rows = [&edge[..], &inner].concat();
        let mut places = vec![0; rows.len()];
        rows.iter().enumerate().for_each(|(place, row)| places[row - own.start] = place);

        let arriving =
            Vec::from_iter(edge.iter().flat_map(|row| far_columns(*row)).collect::<BTreeSet<_>>());
        let owner = |column: usize| starts.partition_point(|start| *start <= column) - 1;
        let wanted: Vec<_> =
            arriving.iter().map(|column| (owner(*column), *column as u32)).collect();
        let (halo, asked) = Halo::new(world, &wanted)?;
        let part = PartBuffers {
            near: select(matrix, &rows, |column| {
                own.contains(&column).then(|| places[column - own.start])
            }),
            far: select(matrix, &edge, |column| arriving.binary_search(&column).ok()),
            to_send: asked.iter().map(|row| places[*row as usize - own.start] as u32).collect(),
            arriving: arriving.len(),
        };
        Ok(Self { rows, part, halo })
    }
}

/// The entries of `rows` whose columns have a `place`.
fn select(matrix: &Matrix, rows: &[usize], place: impl Fn(usize) -> Option<usize>) -> CsrBuffers {
    let (mut row, mut entries) = (vec![0], (Vec::new(), Vec::new()));
    for index in rows {
        entries.extend(
            matrix
                .row_entries(*index)
                .filter_map(|(column, value)| Some((place(column)? as u32, value))),
        );
        row.push(entries.0.len() as u32);
    }
    CsrBuffers {
        row: row.into(),
        col: entries.0.into(),
        val: entries.1.into(),
        diag: Buffer::zeroed(0),
    }
}
