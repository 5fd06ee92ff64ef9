//! The fits that are timed, as the command spells them.

use std::ops::Range;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;
use twolayer::files::{ReadOptions, Table};
use twolayer::{Data, Method, Schema, Tuner};

use crate::problems::{BLOCKS, Files};
use crate::programs::Programs;

/// The λ that is given. `xtask/peers/standard.py` has the same.
const PENALTY: f64 = 0.1;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Fit {
    /// Ridge at a given penalty
    Fixed,
    /// Tuned ridge
    Ridge,
    /// Tuned PLS
    Pls,
    Auto,
    /// `auto` with missing outputs
    Gaps,
    /// `auto` with blocks of inputs
    Blocks,
}

impl Fit {
    fn method(self) -> Method {
        match self {
            Self::Fixed => Method::Ridge { penalties: vec![PENALTY] },
            Self::Ridge => Method::RIDGE,
            Self::Pls => Method::PLS,
            Self::Auto | Self::Gaps | Self::Blocks => Method::Auto,
        }
    }

    fn outputs_file(self) -> &'static str {
        if self == Self::Gaps { "y_gaps.npy" } else { "y.npy" }
    }

    /// The name and the columns of each block, among so many inputs.
    fn blocks(self, n_inputs: usize) -> impl Iterator<Item = (String, Range<usize>)> {
        let start = move |k: usize| (k * n_inputs).div_ceil(BLOCKS);
        let count = if self == Self::Blocks { BLOCKS } else { 0 };
        (0..count).map(move |k| (format!("b{k}"), start(k)..start(k + 1)))
    }

    /// `twolayer fit`, which leaves the file `model` beside the data.
    pub fn command(self, programs: &Programs, files: &Files, threads: usize) -> Result<Command> {
        let mut command = programs.twolayer(files.path(), threads)?;
        command.args(["fit", "x.npy", self.outputs_file(), "-o", "model"]);
        command.args(["--method", self.method().name()]);
        command.args((self == Self::Fixed).then(|| format!("--lambda={PENALTY}")));
        for (name, columns) in self.blocks(files.sizes[1]) {
            command.arg(format!("--block={name}=x{}:x{}", columns.start + 1, columns.end));
        }
        Ok(command)
    }

    /// What [`Tuner::memory_needed`] expects of that command.
    pub fn expected_bytes(self, folder: &Path) -> Result<f64> {
        let read = |name: &str| Table::read(&folder.join(name), &ReadOptions::default());
        let x = read("x.npy")?;
        let y = read(self.outputs_file())?;
        let blocks = self.blocks(x.values()?.ncols());
        let schema = blocks
            .fold(Schema::default(), |schema, (name, columns)| schema.with_block(&name, columns));
        let data = Data::new(x.values()?, y.values_with_gaps()?)?.with_schema(schema)?;
        Ok(Tuner::new(self.method()).memory_needed(&data, rayon::current_num_threads()))
    }
}
