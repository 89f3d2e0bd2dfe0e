//! Reads square real matrices from Matrix Market files.

use std::cmp::Ordering;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::matrix::{Entry, Matrix};

/// Empty rows cost memory but no bytes of the file, so only this many rows may exceed the entries.
const MAX_SURPLUS_ROWS: usize = 1 << 20;

/// Reads a `coordinate` or `array` file of `real`, `integer` or `pattern` values that is
/// `general`, `symmetric` or `skew-symmetric`. Pattern entries are 1; an array's zeros are dropped.
pub fn read(path: &Path) -> Result<Matrix> {
    let read_and_parse = || parse(&fs::read_to_string(path)?);
    read_and_parse().with_context(|| format!("cannot read {}", path.display()))
}

fn parse(text: &str) -> Result<Matrix> {
    let at = |number: usize| move || format!("line {number}");
    let mut lines = (1..)
        .zip(
            text.trim_start_matches('\u{feff}')
                .lines()
                .flat_map(|line| line.split('\r'))
                .map(str::trim),
        )
        .filter(|(_, line)| !line.is_empty());

    let (banner_number, line) = lines.next().context("the file is empty")?;
    let banner = Banner::parse(line).with_context(at(banner_number))?;

    let mut lines = lines.filter(|(_, line)| !line.starts_with('%'));
    let (size_number, line) = lines.next().context("the file ends before its size line")?;
    let mut body = Body::new(banner, line).with_context(at(size_number))?;

    for (number, line) in lines {
        body.add_line(line).with_context(at(number))?;
    }
    body.check_size().with_context(at(size_number))?;
    Matrix::from_entries(body.rows, body.entries)
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Coordinate,
    Array,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Real,
    Integer,
    Pattern,
}

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
}

/// The first line, which says how the rest is laid out.
struct Banner {
    format: Format,
    field: Field,
    symmetry: Symmetry,
}

impl Banner {
    fn parse(line: &str) -> Result<Self> {
        let line = line.to_ascii_lowercase();
        let words: Vec<_> = line.split_whitespace().take(6).collect();
        let ["%%matrixmarket", "matrix", format, field, symmetry] = words[..] else {
            bail!("expected `%%MatrixMarket matrix FORMAT FIELD SYMMETRY`");
        };
        let format = match format {
            "coordinate" => Format::Coordinate,
            "array" => Format::Array,
            _ => bail!("the format is `{format:.40}`, not coordinate or array"),
        };
        let field = match field {
            "real" => Field::Real,
            "integer" => Field::Integer,
            "pattern" => Field::Pattern,
            _ => bail!("the field is `{field:.40}`, not real, integer or pattern"),
        };
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            _ => {
                bail!("the symmetry is `{symmetry:.40}`, not general, symmetric or skew-symmetric")
            }
        };
        ensure!(
            field != Field::Pattern || (format != Format::Array && symmetry != Symmetry::Skew),
            "a pattern has no values, so it cannot be an array or skew-symmetric"
        );
        Ok(Self { format, field, symmetry })
    }
}

impl Symmetry {
    /// An array lists each column from this row down.
    fn first_array_row(self, col: u32) -> u32 {
        match self {
            Self::General => 0,
            Self::Symmetric => col,
            Self::Skew => col + 1,
        }
    }

    fn array_values(self, rows: u32) -> u64 {
        let rows = u64::from(rows);
        match self {
            Self::General => rows * rows,
            Self::Symmetric => rows * (rows + 1) / 2,
            Self::Skew => rows * (rows - 1) / 2,
        }
    }
}

/// Collects the entries. Nothing is allocated on the size line's word alone.
struct Body {
    banner: Banner,
    rows: u32,
    declared: u64,
    found: u64,
    entries: Vec<Entry>,
    /// The row and column of an array's next value.
    array_place: (u32, u32),
    /// The side of the diagonal that a symmetric file uses, as row compared to column.
    triangle: Option<Ordering>,
}

impl Body {
    fn new(banner: Banner, size_line: &str) -> Result<Self> {
        let mut words = Words::new(size_line);
        let rows = words.count("row count")?;
        let cols = words.count("column count")?;
        ensure!(rows == cols, "the matrix is {rows} by {cols}, not square");
        ensure!(rows > 0, "the matrix has no rows");
        let declared = match banner.format {
            Format::Coordinate => words.count("entry count")?.into(),
            Format::Array => banner.symmetry.array_values(rows),
        };
        words.finish()?;
        Ok(Self {
            array_place: (banner.symmetry.first_array_row(0), 0),
            banner,
            rows,
            declared,
            found: 0,
            entries: Vec::new(),
            triangle: None,
        })
    }

    fn add_line(&mut self, line: &str) -> Result<()> {
        ensure!(
            self.found < self.declared,
            "too many entries: the size line declares {}",
            self.declared
        );
        self.found += 1;

        let mut words = Words::new(line);
        let (row, col) = match self.banner.format {
            Format::Coordinate => {
                (words.index("row index", self.rows)?, words.index("column index", self.rows)?)
            }
            Format::Array => self.advance_array(),
        };
        let val = words.value(self.banner.field)?;
        words.finish()?;

        if self.banner.format == Format::Array && val == 0.0 {
            return Ok(());
        }
        self.entries.push(Entry { row, col, val });
        self.mirror(row, col, val)
    }

    fn advance_array(&mut self) -> (u32, u32) {
        let (row, col) = self.array_place;
        self.array_place = if row + 1 < self.rows {
            (row + 1, col)
        } else {
            (self.banner.symmetry.first_array_row(col + 1), col + 1)
        };
        (row, col)
    }

    /// Adds the entry across the diagonal, where the symmetry implies one.
    fn mirror(&mut self, row: u32, col: u32, val: f64) -> Result<()> {
        let side = row.cmp(&col);
        let val = match (self.banner.symmetry, side) {
            (Symmetry::General, _) | (Symmetry::Symmetric, Ordering::Equal) => return Ok(()),
            (Symmetry::Skew, Ordering::Equal) => {
                ensure!(val == 0.0, "a skew-symmetric diagonal must be zero");
                return Ok(());
            }
            (Symmetry::Symmetric, _) => val,
            (Symmetry::Skew, _) => -val,
        };
        // Mirroring a file that lists both triangles would silently double its values.
        ensure!(
            *self.triangle.get_or_insert(side) == side,
            "entries lie on both sides of the diagonal, which only a general matrix allows"
        );
        self.entries.push(Entry { row: col, col: row, val });
        Ok(())
    }

    fn check_size(&self) -> Result<()> {
        ensure!(
            self.found == self.declared,
            "too few entries: {} declared, {} found",
            self.declared,
            self.found
        );
        ensure!(
            self.rows as usize <= self.entries.len() + MAX_SURPLUS_ROWS,
            "{} rows are too many for {} entries: over {MAX_SURPLUS_ROWS} would be empty",
            self.rows,
            self.entries.len()
        );
        Ok(())
    }
}

/// The words of one line. Messages quote at most 40 characters of a word.
struct Words<'a>(std::str::SplitWhitespace<'a>);

impl<'a> Words<'a> {
    fn new(line: &'a str) -> Self {
        Self(line.split_whitespace())
    }

    fn word(&mut self, name: &str) -> Result<&'a str> {
        let word = self.0.next();
        word.with_context(|| format!("the {name} is missing"))
    }

    fn integer(&mut self, name: &str, min: u32, max: u32) -> Result<u32> {
        let word = self.word(name)?;
        match word.parse() {
            Ok(number) if (min..=max).contains(&number) => Ok(number),
            _ => bail!("the {name} is `{word:.40}`, not an integer from {min} to {max}"),
        }
    }

    fn count(&mut self, name: &str) -> Result<u32> {
        self.integer(name, 0, u32::MAX)
    }

    /// Files count from 1; the result counts from 0.
    fn index(&mut self, name: &str, rows: u32) -> Result<u32> {
        Ok(self.integer(name, 1, rows)? - 1)
    }

    fn value(&mut self, field: Field) -> Result<f64> {
        if field == Field::Pattern {
            return Ok(1.0);
        }
        let word = self.word("value")?;
        let value = word.parse().ok().filter(|value: &f64| value.is_finite());
        let value = value.with_context(|| format!("`{word:.40}` is not a finite number"))?;
        ensure!(field == Field::Real || value.fract() == 0.0, "`{word:.40}` is not an integer");
        Ok(value)
    }

    fn finish(mut self) -> Result<()> {
        match self.0.next() {
            Some(word) => bail!("unexpected `{word:.40}` at the end of the line"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `text` starts with the banner's last three words.
    fn parse_after_prefix(text: &str) -> Result<Matrix> {
        parse(&format!("%%MatrixMarket matrix {text}"))
    }

    #[track_caller]
    fn assert_reads<const N: usize>(text: &str, expected: [[i8; N]; N]) {
        let matrix = parse_after_prefix(text).unwrap();
        for j in 0..N {
            let mut unit = [0.0; N];
            unit[j] = 1.0;
            let column = expected.map(|row| f64::from(row[j]));
            assert_eq!(matrix.multiply(&unit), column, "column {j}");
        }
    }

    #[track_caller]
    fn assert_refuses(text: &str, expected: &str) {
        let message = format!("{:#}", parse_after_prefix(text).unwrap_err());
        assert!(message.starts_with(expected), "{text:?} gave {message:?}");
    }

    #[test]
    fn spelling_is_free() {
        let loose = "\u{feff}%%matrixMARKET  MATRIX\tCoordinate Real General \r\n\r\n% é\r\n\
                     \t2  2 2\r\n\r\n 2 1 -.25E1\r\n% between entries\r1\t2 +3.";
        let plain = "coordinate real general\n2 2 2\n1 2 3\n2 1 -2.5\n";
        assert_eq!(parse(loose).unwrap(), parse_after_prefix(plain).unwrap());
    }

    #[test]
    fn coordinates_are_summed_and_mirrored() {
        let duplicates = "coordinate integer general\n2 2 2\n1 2 3\n1 2 4";
        assert_reads(duplicates, [[0, 7], [0, 0]]);
        let lower = "coordinate pattern symmetric\n2 2 2\n1 1\n2 1";
        assert_reads(lower, [[1, 1], [1, 0]]);
        let upper = "coordinate real skew-symmetric\n2 2 1\n1 2 5";
        assert_reads(upper, [[0, 5], [-5, 0]]);
        assert_reads("coordinate real general\n1 1 0", [[0]]);
    }

    #[test]
    fn arrays_run_down_columns() {
        assert_reads("array real general\n2 2\n1\n2\n0\n4", [[1, 0], [2, 4]]);
        assert_reads("array real symmetric\n2 2\n1\n2\n3", [[1, 2], [2, 3]]);
        let skew = "array integer skew-symmetric\n3 3\n1\n2\n3";
        assert_reads(skew, [[0, -1, -2], [1, 0, -3], [2, 3, 0]]);
    }

    #[test]
    fn bad_banners_are_refused() {
        assert!(parse("").is_err());
        for (banner, expected) in [
            ("coordinate real", "line 1: expected `%%MatrixMarket"),
            ("dense real general", "line 1: the format is `dense`"),
            ("array complex general", "line 1: the field is `complex`"),
            ("array real hermitian", "line 1: the symmetry is `hermitian`"),
            ("array pattern general", "line 1: a pattern has no values"),
        ] {
            assert_refuses(banner, expected);
        }
    }

    #[test]
    fn bad_bodies_name_the_line_and_cause() {
        for (body, expected) in [
            ("% only a comment", "the file ends before its size line"),
            ("2 3 0", "line 2: the matrix is 2 by 3, not square"),
            ("0 0 0", "line 2: the matrix has no rows"),
            ("2 2", "line 2: the entry count is missing"),
            ("2 2 2\n1 1 1", "line 2: too few entries: 2 declared, 1"),
            ("2 2 1\n1 1 1\n\n2 2 1", "line 5: too many entries"),
            ("2 2 1\n0 1 1", "line 3: the row index is `0`"),
            ("2 2 1\n1 3 1", "line 3: the column index is `3`"),
            ("2 2 1\n1 1", "line 3: the value is missing"),
            ("2 2 1\n1 1 1 0", "line 3: unexpected `0`"),
            ("2 2 1\n1 1 nan", "line 3: `nan` is not a finite number"),
            ("2 2 1\n1 1 1e999", "line 3: `1e999` is not a finite"),
            ("1 1 2\n1 1 1e308\n1 1 1e308", "the entries at (1, 1) add"),
        ] {
            assert_refuses(&format!("coordinate real general\n{body}"), expected);
        }
    }

    #[test]
    fn entries_must_agree_with_the_banner() {
        let fraction = "array integer general\n1 1\n1.5";
        assert_refuses(fraction, "line 3: `1.5` is not an integer");
        let both_triangles = "coordinate real symmetric\n2 2 2\n2 1 1\n1 2 1";
        assert_refuses(both_triangles, "line 4: entries lie on both sides");
        let diagonal = "coordinate real skew-symmetric\n1 1 1\n1 1 1";
        assert_refuses(diagonal, "line 3: a skew-symmetric diagonal");
    }

    #[test]
    fn huge_sizes_are_refused_without_allocating() {
        for (size, expected) in [
            ("1000000000000 1000000000000 1", "line 2: the row count"),
            ("2 2 1000000000000", "line 2: the entry count"),
            ("2 2 4000000000", "line 2: too few entries"),
            ("4000000000 4000000000 1", "line 2: 4000000000 rows are"),
        ] {
            assert_refuses(&format!("coordinate real general\n{size}\n1 1 1"), expected);
        }
        let array = "array real symmetric\n4294967295 4294967295\n1";
        assert_refuses(array, "line 2: too few entries");
    }

    #[test]
    fn errors_name_the_file() {
        let error = read(Path::new("absent.mtx")).unwrap_err();
        assert_eq!(error.to_string(), "cannot read absent.mtx");
    }

    #[test]
    #[ignore = "needs the reference matrices"]
    fn reference_spellings_are_read_and_match_their_twins() {
        let root = std::env::var_os("WARPWEFT_MATRICES").expect("WARPWEFT_MATRICES is not set");
        let folder = Path::new(&root).join("format");
        let mut twins = 0;
        for file in fs::read_dir(&folder).unwrap() {
            let name = file.unwrap().file_name().into_string().unwrap();
            if !name.ends_with(".mtx") {
                continue;
            }
            let matrix = read(&folder.join(&name)).unwrap();
            if let Some(stem) = name.strip_suffix("_general.mtx") {
                let twin = read(&folder.join(format!("{stem}.mtx"))).unwrap();
                assert_eq!(matrix, twin, "{name}");
                twins += 1;
            }
        }
        assert!(twins > 0, "no `_general` file in {}", folder.display());
    }
}
