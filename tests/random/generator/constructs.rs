//! Shapes, parts, views, atomics, teams and scans, each beside the plain loops that it stands for.

use super::{Writer, pick};

impl Writer {
    /// A statement that writes `target` and reads `other`, for the group and for its twin.
    pub(super) fn construct(&mut self, target: &str, other: &str, range: &str) -> [String; 2] {
        let (scalar, variable) = (self.scalar(), pick(&mut self.random, &self.variables));
        let (value, plain) = (self.value(target), format!("mix({other}[i], {scalar})"));
        let (first, second) = (self.name("p"), self.name("q"));
        let size = pick(&mut self.random, &[1, 4, 32, 64]);
        // Teams, scans, dry runs and checked atomics rule the resident plans out.
        match self.random.u8(..if self.uses_every_step { 18 } else { 8 }) {
            0 => [
                format!("parallel_for(m..n, |i| {target}[i] = {value});"),
                format!("for i in m..n {{ {target}[i] = {value}; }}"),
            ],
            1 => [
                format!(
                    "let (mut {first}, mut {second}) = (temp::<u32>([5, n / 5]), temp::<u32>([5, n / 5]));
                    parallel_for({first}.shape(), |[r, c]| {{ let i = r * (n / 5) + c; {first}[[r, c]] = {value}; }});
                    parallel_for([1..5, 1..n / 5], |[r, c]| {second}[[r, c]] = mix({first}[[r - 1, c]], {first}[[r, c - 1]]));
                    parallel_for([1..5, 1..n / 5], |at| {first}[at] ^= {second}[at]);
                    parallel_for(n / 5 * 5, |i| {target}[i] = {first}[[i % 5, i / 5]]);"
                ),
                format!(
                    "let {first}: Vec<u32> = (0..n / 5 * 5).map(|i| {value}).collect();
                    for i in 0..n / 5 * 5 {{
                        let at = i % 5 * (n / 5) + i / 5;
                        {target}[i] = {first}[at] ^ if i % 5 > 0 && i >= 5 {{ mix({first}[at - n / 5], {first}[at - 1]) }} else {{ 0 }};
                    }}"
                ),
            ],
            2 => ["split_at", "split_at_mut"].map(|split| {
                format!(
                    "let ({first}, {second}) = {target}.{split}(m);
                    parallel_for({second}.len(), |i| {second}[i] ^= {plain});
                    parallel_for({first}.len(), |i| {first}[i] ^= {second}.get(i / 2).copied().unwrap_or(1));"
                )
            }),
            3 => [
                format!(
                    "let ({first}, {second}) = {target}.split_halo(2);
                    parallel_for({first}, |i| {first}[i] ^= {plain});
                    parallel_for({second}, |i| {second}[i] = mix({second}[i], {first}[n - 1]));"
                ),
                format!(
                    "for i in (0..n).filter(|i| *i < 2 || i + 2 >= n) {{ {target}[i] ^= {plain}; }}
                    for i in 2..n.saturating_sub(2) {{ {target}[i] = mix({target}[i], {target}[n - 1]); }}"
                ),
            ],
            4 => [
                format!(
                    "for ({first}, {second}) in {target}.colours(checkerboard(1..m)) {{
                        parallel_for({first}, |i| {first}[i] ^= mix({second}[i - 1], {plain}));
                    }}"
                ),
                format!(
                    "for i in (2..m).step_by(2).chain((1..m).step_by(2)) {{ {target}[i] ^= mix({target}[i - 1], {plain}); }}"
                ),
            ],
            5 => [
                format!("parallel_for(n.div_ceil(3), |i| {target}.chunk_mut(i, 3).reverse());"),
                format!("{target}.chunks_mut(3).for_each(<[u32]>::reverse);"),
            ],
            6 => [
                format!("parallel_for({range}, |i| atomic({target})[table[i] as usize / 2].add({plain}));"),
                format!("for i in 0..{range} {{ let at = table[i] as usize / 2; {target}[at] = {target}[at].wrapping_add({plain}); }}"),
            ],
            7 => ["reduce", "sum"].map(|word| format!("{variable} = {word}({range}, |i| {value});")),
            8 | 9 => {
                let (row, entry) = ("0..table[i] as usize % 70", format!("|k| {other}[(i + k) % n]"));
                [
                    format!("teams({range}, {size}, |i, team| {target}[i] ^= team.sum({row}, {entry}));"),
                    format!("for i in 0..{range} {{ {target}[i] ^= ({row}).map({entry}).fold(0, u32::wrapping_add); }}"),
                ]
            }
            10 | 11 => [
                format!(
                    "teams(n.div_ceil(50), {size}, |i, team| {{
                        let own = {target}.chunk_mut(i, 50);
                        let (last, copy) = (own.len() - 1, team.shared::<u32>(50, |k| own.get(k).unwrap_or(0)));
                        team.update(own, |k, element| *element = mix(copy[last - k], {scalar}));
                    }});"
                ),
                format!(
                    "{target}.chunks_mut(50).for_each(<[u32]>::reverse);
                    {target}.iter_mut().for_each(|element| *element = mix(*element, {scalar}));"
                ),
            ],
            12 => [
                format!("{variable} = scan({range}, {target}, |i| {plain});"),
                format!(
                    "{variable} = (0..{range}).fold(0u32, |sum, i| {{ {target}[i] = sum; sum.wrapping_add({plain}) }});"
                ),
            ],
            13 | 14 => std::array::repeat(format!(
                    "parallel_for({range}, |i| {target}[i] ^= {value});
                    parallel_for({range}, |i| {target}[i] ^= descend(i, table, &{other}));"
                )),
            15 | 16 => [
                format!(
                    "parallel_for(m / 2, |i| {{
                        let at = table[i] as usize % (m / 2);
                        atomic({target})[2 * at].xor({plain});
                        atomic({target})[2 * at + 1].max({plain});
                    }});"
                ),
                format!(
                    "for i in 0..m / 2 {{
                        let at = table[i] as usize % (m / 2);
                        {target}[2 * at] ^= {plain};
                        {target}[2 * at + 1] = {target}[2 * at + 1].max({plain});
                    }}"
                ),
            ],
            _ => [
                format!(
                    "let {first} = compact({range}, {target}, |i| Some({plain}).filter(|kept| kept % 3 > 0));
                    parallel_for({first}, |i| {other}[i] ^= {target}[i]);"
                ),
                format!(
                    "let {first}: Vec<_> = (0..{range}).map(|i| {plain}).filter(|kept| kept % 3 > 0).collect();
                    for (i, kept) in {first}.into_iter().enumerate() {{ {target}[i] = kept; {other}[i] ^= kept; }}"
                ),
            ],
        }
    }
}
