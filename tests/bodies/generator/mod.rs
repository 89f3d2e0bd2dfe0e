//! Writes the random body of a step, as a function that gives one `u32` for the item `i`.
//!
//! Every buffer has `n` elements, but for `bytes`, which has a word for each and one more. `up` is a
//! forest, and `keys` holds indices. With `skew` at zero nothing panics, although the compiler cannot
//! tell. At one, some indices are too large, some words misaligned, and some assertions false.

mod expressions;

use fastrand::Rng;

const DEEPEST: usize = 3;

pub fn body(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    // Short bodies are those that the passes do most to.
    let budget = [1, 2, 2, 3, 4, 8][random.usize(..6)];
    let mut writer = Writer {
        random,
        text: "let Data { up, keys, bytes, halves, wide, real } = data;\nlet n = up.len();\n"
            .into(),
        numbers: vec!["total".into()],
        indices: vec!["i".into()],
        arrays: Vec::new(),
        loops: Vec::new(),
        depth: 0,
        names: 0,
        budget,
    };
    writer.line("let mut total = i as u32;".into());
    while writer.budget > 0 {
        writer.statement();
    }
    // The latest index has often come out of a loop.
    let (index, number) = (writer.indices[writer.indices.len() - 1].clone(), writer.number(1));
    let last = writer.load_at(&index);
    writer.text + &format!("mix(total ^ {last}, {number})\n")
}

struct Writer {
    random: Rng,
    text: String,
    /// The `u32` variables in scope, which can be assigned.
    numbers: Vec<String>,
    /// The `usize` variables in scope, which are below `n`.
    indices: Vec<String>,
    /// Those of eight `u32`s.
    arrays: Vec<String>,
    /// The labels of the enclosing loops.
    loops: Vec<String>,
    depth: usize,
    names: usize,
    /// How many more statements to write.
    budget: usize,
}

impl Writer {
    fn line(&mut self, line: String) {
        self.text.extend([line, "\n".into()]);
    }

    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn pick<T: Clone>(&mut self, from: &[T]) -> T {
        from[self.random.usize(..from.len())].clone()
    }

    /// `opening`, then some statements in which `index` is in scope, and the closing brace.
    fn block(&mut self, opening: String, index: Option<String>) {
        let outer = (self.numbers.len(), self.indices.len(), self.arrays.len());
        self.line(opening);
        self.indices.extend(index);
        self.depth += 1;
        self.accumulate();
        for _ in 0..self.random.usize(..3).min(self.budget) {
            self.statement();
        }
        self.depth -= 1;
        self.numbers.truncate(outer.0);
        self.indices.truncate(outer.1);
        self.arrays.truncate(outer.2);
        self.line("}".into());
    }

    /// Like `block`, for a loop whose opening comes after its label.
    fn repeat(&mut self, opening: String, index: Option<String>) {
        let label = self.name("'loop");
        self.loops.push(label.clone());
        self.block(format!("{label}: {opening}"), index);
        self.loops.pop();
    }

    fn accumulate(&mut self) {
        let (variable, value) = (self.pick(&self.numbers.clone()), self.number(1));
        let line = match self.random.u8(..3) {
            0 => format!("{variable} = {variable}.wrapping_add({value});"),
            1 => format!("{variable} ^= {value};"),
            _ => format!("{variable} = mix({variable}, {value});"),
        };
        self.line(line);
    }

    /// Declares the ends of a range of up to 20 indices, which may be empty.
    fn row(&mut self) -> String {
        // The deeper it is, the more often it runs.
        let bound = [21, 11, 4, 3][self.loops.len()];
        let (start, end) = (self.name("start"), self.name("end"));
        let (first, len, skew) = (self.index(1), self.index(0), self.skew());
        self.line(format!("let {start} = {first};\nlet {end} = ({start} + keys[{len}] as usize % {bound}).min(n){skew};"));
        format!("{start}..{end}")
    }

    fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        let kinds = if self.depth < DEEPEST { 22 } else { 11 };
        match self.random.u8(..kinds) {
            0 => self.accumulate(),
            1 => {
                let (name, value) = (self.name("v"), self.number(2));
                self.line(format!("let mut {name} = {value};"));
                self.numbers.push(name);
            }
            2 => {
                let (name, index) = (self.name("j"), self.index(2));
                self.line(format!("let {name} = {index};"));
                self.indices.push(name);
            }
            3 => {
                let (name, value, other) = (self.name("t"), self.number(1), self.number(1));
                self.line(format!(
                    "let mut {name} = [{value}; 8];\n{name}[{other} as usize % 8] = total;"
                ));
                self.arrays.push(name);
            }
            4 => {
                let (condition, value) = (self.condition(), self.number(1));
                let labels = self.loops.clone();
                let jump = match self.random.u8(..3) {
                    0 if !labels.is_empty() => format!("break {}", self.pick(&labels)),
                    1 if !labels.is_empty() => format!("continue {}", self.pick(&labels)),
                    _ => format!("return mix(total, {value})"),
                };
                self.line(format!("if {condition} {{ {jump}; }}"));
            }
            5 => self.assertion(),
            6 | 7 => self.walk_slices(),
            8..=10 => {
                // Pointer chasing, whose end is used after the loop.
                let (name, start) = (self.name("j"), self.index(1));
                let step = self.pick(&["", "total = total.wrapping_add(1); "]);
                self.line(format!(
                    "let mut {name} = {start};\nwhile up[{name}] as usize != {name} {{ {step}{name} = up[{name}] as usize; }}"
                ));
                self.indices.push(name);
                self.accumulate();
            }
            11 | 12 => {
                let condition = self.condition();
                self.block(format!("if {condition} {{"), None);
                if self.random.bool() {
                    self.block("else {".into(), None);
                }
            }
            13 | 14 => {
                let (name, start) = (self.name("j"), self.index(1));
                self.line(format!("let mut {name} = {start};"));
                self.indices.push(name.clone());
                self.repeat(
                    format!(
                        "while up[{name}] as usize != {name} {{\n{name} = up[{name}] as usize;"
                    ),
                    None,
                );
            }
            15..=18 => {
                let (row, name) = (self.row(), self.name("k"));
                let order = self.pick(&["", "", ".rev()", ".step_by(3)"]);
                self.repeat(format!("for {name} in ({row}){order} {{"), Some(name));
            }
            19 => {
                let (name, trips) = (self.name("k"), self.random.u8(1..5));
                self.repeat(
                    format!("for {name} in (0..{trips}).map(|k| (i + k) % n) {{"),
                    Some(name),
                );
            }
            _ => {
                // A walk that ends on its data, or when it has gone far enough.
                let (name, left, start) = (self.name("j"), self.name("left"), self.index(1));
                self.line(format!("let (mut {name}, mut {left}) = ({start}, 9);"));
                self.indices.push(name.clone());
                let condition = self.condition();
                self.repeat(
                    format!("loop {{\n{left} -= 1;\nif {left} == 0 || {condition} {{ break; }}\n{name} = keys[{name}] as usize;"),
                    None,
                );
            }
        }
    }

    fn assertion(&mut self) {
        let (value, index) = (self.number(1), self.index(0));
        let line = match self.random.u8(..5) {
            0 => format!("assert!(skew == 0 || {value} % 16 != 0);"),
            1 => {
                format!("assert!(skew == 0 || total % 8 != 0, \"{{}} at {{}}\", {value}, {index});")
            }
            // These show an element where it lies.
            2 => format!("if skew != 0 && total % 8 == 0 {{ assert_eq!(x[{index}], keys[i]); }}"),
            3 => format!("total = total.wrapping_add(1000 / ({value} % 8 + 1 - skew));"),
            _ => format!(
                "total ^= Some({value}).filter(|v| skew == 0 || v % 16 != 0).expect(\"none\");"
            ),
        };
        self.line(line);
    }

    /// A loop that the iterators of `core` write.
    fn walk_slices(&mut self) {
        let (row, skew) = (self.row(), self.skew());
        let value = match self.random.u8(..7) {
            0 => format!("keys[{row}].iter().fold(1, |sum, k| mix(sum, x[*k as usize{skew}]))"),
            1 => format!(
                "keys[{row}].iter().zip(&real[{row}]).fold(0.0, |sum, (k, r)| sum + r * x[*k as usize{skew}] as u8 as f32) as u32"
            ),
            2 => format!(
                "keys[{row}].iter().rev().map(|k| wide[*k as usize{skew}]).fold(0, u64::wrapping_add) as u32"
            ),
            3 => format!(
                "up[{row}].iter().position(|k| x[*k as usize] % 5 == 0).unwrap_or(99) as u32"
            ),
            4 => {
                format!("halves[{row}].windows(2).filter(|pair| pair[0] < pair[1]).count() as u32")
            }
            5 => format!(
                "bytes[{row}].chunks(3).map(|part| keys[part[0] as usize % n{skew}] + part.len() as u32).sum::<u32>()"
            ),
            _ => format!(
                "({row}).map(|k| word(bytes, 4 * k{skew}) ^ x[keys[k] as usize]).fold(0, mix)"
            ),
        };
        self.line(format!("total = mix(total, {value});"));
    }
}
