//! A schedule as indented text.

use std::fmt::{self, Display};

use super::{CHECKED, Edge, Hazard, Node, Schedule, Step, Work};

impl Display for Schedule {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(to, "{}:", self.name)?;
        self.write_nodes(self.nodes, "  ", to)?;
        self.notes.iter().try_for_each(|note| writeln!(to, "note: {note}"))
    }
}

impl Schedule {
    fn write_nodes(
        &self,
        nodes: &[Node],
        indent: &str,
        to: &mut fmt::Formatter<'_>,
    ) -> fmt::Result {
        for node in nodes {
            write!(to, "{indent}{}", node.title())?;
            if let Work::Stage(stage) = node.work
                && let Some(range) = self.stages[stage].range
            {
                write!(to, " over {range}")?;
            }
            for edge in node.after {
                write!(to, ", after {} ({edge})", nodes[edge.from].title())?;
            }
            for check in node.checked_by {
                write!(to, ", after {} ({CHECKED})", nodes[*check].title())?;
            }
            writeln!(to)?;
            match node.work {
                Work::Stage(stage) => self.stages[stage]
                    .steps
                    .iter()
                    .try_for_each(|step| writeln!(to, "{indent}    {step}"))?,
                Work::Loop { body, .. } => self.write_nodes(body, &format!("{indent}  | "), to)?,
            }
        }
        Ok(())
    }
}

impl Node {
    pub(super) fn title(&self) -> String {
        let stages = self.stages();
        match self.work {
            Work::Stage(stage) => format!("stage {stage}"),
            Work::Loop { .. } if stages.len() == 1 => format!("loop of stage {}", stages.start),
            Work::Loop { .. } => format!("loop of stages {} to {}", stages.start, stages.end - 1),
        }
    }
}

impl Display for Step {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "line {}: {}", self.line, self.label)
    }
}

impl Display for Edge {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hazards: Vec<_> =
            self.hazards.iter().map(|(hazard, name)| format!("{hazard} {name}")).collect();
        to.write_str(&hazards.join(", "))
    }
}

impl Display for Hazard {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        to.write_str(match self {
            Self::ReadAfterWrite => "RAW",
            Self::WriteAfterRead => "WAR",
            Self::WriteAfterWrite => "WAW",
        })
    }
}
