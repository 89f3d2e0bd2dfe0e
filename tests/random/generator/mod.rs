//! Writes the body of a random group. Most of the text is also valid plain Rust, given serial
//! versions of `parallel_for` and the rest, and that is its twin.
//!
//! Every `u32` buffer has `n` elements, and `m <= n`. Values wrap, so nothing that runs panics, and sums are
//! of integers, so every plan must give the same bits.

mod constructs;

use fastrand::Rng;

const PASSES: [&str; 6] = ["fusion", "renaming", "elision", "vectors", "residence", "bundles"];
const DEEPEST: usize = 3;

pub struct Group {
    pub name: String,
    pub options: String,
    /// The group's, and the twin's.
    pub bodies: [String; 2],
    /// The plans that depend on the group, and that it is sure to have.
    pub plans: Vec<&'static str>,
}

/// The group `program_SEED`, after the one that it calls, if any.
pub fn program(seed: u64) -> Vec<Group> {
    let mut random = Rng::with_seed(seed);
    let callee =
        (random.u8(..3) == 0).then(|| group(random.fork(), format!("callee_{seed}"), None, 6));
    let name = callee.as_ref().map(|callee| callee.name.clone());
    callee.into_iter().chain([group(random, format!("program_{seed}"), name, 14)]).collect()
}

fn group(mut random: Rng, name: String, callee: Option<String>, budget: usize) -> Group {
    let options = if random.u8(..6) == 0 {
        format!("#[without({})]", PASSES[random.usize(..PASSES.len())])
    } else {
        String::new()
    };
    // These rule the resident plans out, so most programs go without.
    let uses_every_step = random.u8(..3) == 0;
    let mut writer = Writer {
        random,
        texts: Default::default(),
        buffers: vec!["x".into(), "y".into()],
        scalars: vec!["a".into(), "b".into(), "salt".into()],
        variables: vec!["a".into(), "b".into()],
        loops: Vec::new(),
        depth: 0,
        names: 0,
        budget,
        uses_every_step,
        callee,
    };
    if name.starts_with("callee") {
        writer.line("let mut salt = salt;".into());
    }
    writer.line("let n = x.len();\nlet (mut a, mut b) = (salt, 1u32);".into());
    writer.statements(2);
    writer.repeat();
    writer.statements(2);
    writer.call("x", "y");
    writer.line("(a, b)".into());
    let can_reside = !uses_every_step && writer.callee.is_none() && !options.contains("residence");
    let resident = ["Resident", "Block", "Streaming"].into_iter().filter(|_| can_reside);
    let plans = resident.chain((!options.contains("bundles")).then_some("Bundled")).collect();
    Group { name, options, bodies: writer.texts, plans }
}

struct Writer {
    random: Rng,
    /// The group's, and the twin's.
    texts: [String; 2],
    /// The `u32` buffers in scope that can be written.
    buffers: Vec<String>,
    scalars: Vec<String>,
    /// The scalars that can be assigned.
    variables: Vec<String>,
    /// The labels of the enclosing loops.
    loops: Vec<String>,
    depth: usize,
    names: usize,
    /// How many more statements to write.
    budget: usize,
    uses_every_step: bool,
    callee: Option<String>,
}

fn pick<T: Clone>(random: &mut Rng, from: &[T]) -> T {
    from[random.usize(..from.len())].clone()
}

impl Writer {
    fn line(&mut self, line: String) {
        self.lines([line.clone(), line]);
    }

    fn lines(&mut self, lines: [String; 2]) {
        self.texts.iter_mut().zip(lines).for_each(|(text, line)| text.extend([line, "\n".into()]));
    }

    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn buffer(&mut self) -> String {
        pick(&mut self.random, &self.buffers)
    }

    fn other_buffer(&mut self, than: &str) -> String {
        let others: Vec<_> =
            self.buffers.iter().filter(|buffer| *buffer != than).cloned().collect();
        pick(&mut self.random, &others)
    }

    fn scalar(&mut self) -> String {
        pick(&mut self.random, &self.scalars)
    }

    fn range(&mut self) -> String {
        match self.random.u8(..12) {
            0 | 1 => "m".into(),
            2 => "y.len()".into(),
            3 if self.uses_every_step => format!("{} as usize % (n + 1)", self.scalar()),
            _ => "n".into(),
        }
    }

    /// A value for item `i`, which gathers from any buffer but `written`.
    fn value(&mut self, written: &str) -> String {
        let mut term = || match self.random.u8(..10) {
            0..=3 => format!("{}[i]", self.buffer()),
            4 => format!("{}[(i * 7 + {}) % n]", self.other_buffer(written), self.random.u8(..)),
            5 => format!("{}[table[i] as usize % n]", self.other_buffer(written)),
            6 if self.random.bool() => format!("walk(i, table, &{})", self.other_buffer(written)),
            7 => self.scalar(),
            8 => "table[i]".into(),
            _ => "i as u32".into(),
        };
        format!("mix({}, {})", term(), term())
    }

    fn condition(&mut self) -> String {
        match self.random.u8(..5) {
            0 => "trips % 2 == 1".into(),
            1 => format!("sum({}, |i| {}) % 2 == 0", self.range(), self.value("")),
            2 => {
                let (left, operator) = (self.condition(), pick(&mut self.random, &["&&", "||"]));
                format!("({left}) {operator} sum(n, |i| {{ x[i] ^= table[i]; x[i] }}) % 2 == 0")
            }
            _ => format!("{} % 3 != 1", self.scalar()),
        }
    }

    fn statements(&mut self, most: usize) {
        for _ in 0..self.random.usize(1..=most).min(self.budget.max(1)) {
            self.budget = self.budget.saturating_sub(1);
            self.statement();
        }
    }

    fn block(&mut self, opening: String, scalar: Option<String>, first_line: Option<String>) {
        let outer = (self.buffers.len(), self.scalars.len());
        self.line(opening + " {");
        self.scalars.extend(scalar);
        first_line.into_iter().for_each(|line| self.line(line));
        self.depth += 1;
        self.statements(6);
        self.depth -= 1;
        self.buffers.truncate(outer.0);
        self.scalars.truncate(outer.1);
        self.line("}".into());
    }

    fn repeat(&mut self) {
        let (label, counter) = (self.name("'loop"), self.name("k"));
        self.loops.push(label.clone());
        match self.random.u8(..4) {
            0 => {
                self.line(format!("let mut {counter} = 0u32;"));
                let limit = format!("{} % 4", self.scalar());
                self.block(
                    format!("{label}: while {counter} < {limit}"),
                    Some(counter.clone()),
                    Some(format!("{counter} += 1;")),
                );
            }
            kind => {
                let range = if self.loops.len() == 1 && kind > 1 {
                    "0..trips"
                } else {
                    pick(&mut self.random, &["0..0u32", "0..2u32", "1..=3u32", "0..b % 3"])
                };
                self.block(format!("{label}: for {counter} in {range}"), Some(counter), None);
            }
        }
        self.loops.pop();
    }

    /// Something that would fail the submission, in a place that is never reached.
    fn trap(&mut self, target: &str) -> String {
        let (name, scalar) = (self.name("trap"), self.scalar());
        let trap = match self.random.u8(..4) {
            0 => format!(
                "let {name} = 7 / (m - m); parallel_for(n, |i| {target}[i] = {name} as u32);"
            ),
            // No resident plan takes so many items.
            1 if self.uses_every_step => format!(
                "let mut {name} = temp::<u32>(n << 45); fill(&mut {name}, 1); {target}[0] = {name}[m];"
            ),
            2 => format!("parallel_for(n + 1, |i| {target}[i] = 0);"),
            _ => format!("parallel_for(m / (n - n), |i| {target}[i] = 0);"),
        };
        let never = format!("(a ^ {scalar}).count_ones() > 32");
        match self.random.u8(..5) {
            0 => format!("for _ in 0..m / (n + 1) {{ {trap} }}"),
            1 => format!("while {never} {{ {trap} }}"),
            2 => format!("if {never} {{ {trap} }}"),
            3 => format!("if !({never}) {{ b ^= 1; }} else {{ {trap} }}"),
            _ => format!("for _ in 0..2 {{ if !({never}) {{ break; }} {trap} }}"),
        }
    }

    /// Calls the callee, if there is one.
    fn call(&mut self, first: &str, second: &str) {
        let Some(callee) = self.callee.clone() else { return };
        let (results, salt) = (pick(&mut self.random, &["", "(a, b) ="]), self.scalar());
        let trips = pick(&mut self.random, &["1", "trips % 4"]);
        self.line(format!(
            "{results} run({callee}(table, &mut {first}, &mut {second}, w, m, {trips}, {salt}));"
        ));
    }

    fn statement(&mut self) {
        let (target, range, variable) =
            (self.buffer(), self.range(), pick(&mut self.random, &self.variables));
        let (other, value, scalar) =
            (self.other_buffer(&target), self.value(&target), self.scalar());
        let may_nest = self.depth < DEEPEST && self.budget > 0;
        if self.callee.is_some() && self.random.u8(..5) == 0 {
            return self.call(&target, &other);
        }
        let line = match self.random.u8(..37) {
            0..=3 => format!("parallel_for({range}, |i| {target}[i] = {value});"),
            4 | 5 => format!("parallel_for({range}, |i| {target}[i] ^= {value});"),
            6 => format!(
                "parallel_for({range}, |i| {{ if {other}[i] % 3 == 0 {{ {target}[i] = {value}; }} }});"
            ),
            7 => format!(
                "parallel_for({range}, |i| {{ if table[i] % 4 == 0 {{ return; }} {target}[i] = {other}[i]; {other}[i] = {scalar}; }});"
            ),
            8 | 9 => {
                let name = self.name("t");
                self.buffers.push(name.clone());
                format!("let mut {name} = temp::<u32>(n);")
            }
            10..=12 => {
                let (name, gathered) =
                    (self.name("t"), format!("{target}[(i + {}) % n]", self.random.u8(1..)));
                let update = pick(&mut self.random, &["", "if i % 3 > 0"]);
                let len = if range.contains('%') { "n" } else { &range };
                format!(
                    "let mut {name} = temp::<u32>({len});\nparallel_for({range}, |i| {name}[i] = {gathered});\nparallel_for({range}, |i| {update} {{ {target}[i] = mix({name}[i], {value}); }});"
                )
            }
            13 | 14 => format!(
                "{variable} = mix({scalar}, {}({range}, |i| {value}));",
                pick(&mut self.random, &["sum", "sum", "min", "max"])
            ),
            15 => {
                let name = self.name("s");
                self.scalars.push(name.clone());
                format!("let {name} = sum({range}, |i| {value});")
            }
            16 => pick(
                &mut self.random,
                &[format!("{variable} = mix({variable}, {scalar});"), "(a, b) = (b, a);".into()],
            ),
            17 | 18 => format!("swap(&mut {target}, &mut {other});"),
            19 => pick(
                &mut self.random,
                &[
                    format!("copy(&{other}, &mut {target});"),
                    format!("fill(&mut {target}, {scalar});"),
                ],
            ),
            20 => pick(
                &mut self.random,
                &[
                    format!("single_task(|| {target}[n - 1] = mix({target}[0], {other}[m / 2]));"),
                    format!("{variable} = mix({scalar}, {target}[{scalar} as usize % n]);"),
                ],
            ),
            21 => format!(
                "parallel_for({range}, |i| w[i] = w[i].sqrt().mul_add(0.7, f64::from({value} % 100) / 3.0) * 0.9 + 0.1);\nb ^= max({range}, |i| w[i]).to_bits() as u32;"
            ),
            22 if may_nest => return self.repeat(),
            23 | 24 if may_nest => {
                let condition = self.condition();
                self.block(format!("if {condition}"), None, None);
                if self.random.bool() {
                    self.block("else".into(), None, None);
                }
                return;
            }
            25 if !self.loops.is_empty() => {
                let (jump, label) = (
                    pick(&mut self.random, &["break", "continue"]),
                    pick(&mut self.random, &self.loops),
                );
                format!("if {scalar} % 4 == 2 {{ {jump} {label}; }}")
            }
            26 if self.uses_every_step => format!(
                "{variable} = host_task(|| -> u32 {{ {target}.reverse(); mix({other}[0], {scalar}) }});"
            ),
            27 if self.uses_every_step => {
                let line = self.name("line");
                let sender = format!(
                    "role(|| {{ signals(&mut {line}).set(1, {other}[0]); signals(&mut {line}).add(0, 1); }})"
                );
                let receivers = format!(
                    "roles(n.min(5), |i| {{ signals(&mut {line}).wait(0, 1); {target}[i] ^= signals(&mut {line}).get(1); }})"
                );
                format!("let mut {line} = temp::<u32>(2);\nconcurrent({sender}, {receivers});")
            }
            28..=30 => self.trap(&target),
            31.. => {
                let lines = self.construct(&target, &other, &range);
                return self.lines(lines);
            }
            _ => format!("parallel_for(n, |i| {target}[i] = mix({target}[i], {value}));"),
        };
        self.line(line);
    }
}
