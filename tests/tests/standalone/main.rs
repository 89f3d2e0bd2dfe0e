//! Warpweft in a user's own package, outside the workspace.

mod agreement;
mod mistakes;
mod package;
mod sources;
mod workflows;
