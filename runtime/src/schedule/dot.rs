//! A schedule as a Graphviz graph.

use super::{CHECKED, Node, Schedule, Work};

impl Schedule {
    /// The schedule in the DOT language. A loop is a diamond that leads into its boxed body.
    pub fn dot(&self) -> String {
        format!(
            "digraph {} {{\nnode [shape=box];\n{}}}\n",
            quoted(self.name),
            self.dot_nodes(self.nodes, "n")
        )
    }

    fn dot_nodes(&self, nodes: &[Node], prefix: &str) -> String {
        let mut dot = String::new();
        for (index, node) in nodes.iter().enumerate() {
            let id = format!("{prefix}_{index}");
            match node.work {
                Work::Stage(stage) => {
                    let stage = &self.stages[stage];
                    let title = node.title()
                        + &stage.range.map(|range| format!(" over {range}")).unwrap_or_default();
                    let label =
                        stage.steps.iter().fold(title, |label, step| format!("{label}\n{step}"));
                    dot += &format!("{id} [label={}];\n", quoted(&label));
                }
                Work::Loop { body, .. } => {
                    dot += &format!(
                        "{id} [label=loop, shape=diamond];\nsubgraph cluster_{id} {{\n{}}}\n",
                        self.dot_nodes(body, &id)
                    );
                    for root in (0..body.len()).filter(|root| body[*root].after.is_empty()) {
                        dot += &format!("{id} -> {id}_{root} [style=dashed];\n");
                    }
                }
            }
            for edge in node.after {
                dot += &format!(
                    "{prefix}_{} -> {id} [label={}];\n",
                    edge.from,
                    quoted(&edge.to_string())
                );
            }
            for check in node.checked_by {
                dot += &format!(
                    "{prefix}_{check} -> {id} [label={}, style=dotted];\n",
                    quoted(CHECKED)
                );
            }
        }
        dot
    }
}

/// A DOT string that shows `text` as it is.
fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n")
    )
}
