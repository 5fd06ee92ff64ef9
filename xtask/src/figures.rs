//! `cargo xtask figures`.

use std::fmt::Write as _;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use twolayer::files::OutputFile;
use twolayer_experiments::{EXPERIMENTS, Figure, MonteCarlo};

use crate::{progress_bar, say, workspace_root};

#[derive(clap::Args)]
pub struct Options {
    /// The figures to draw [default: all]
    #[arg(value_name = "NAME", value_parser = PossibleValuesParser::new(all_names()))]
    names: Vec<String>,
    /// Where to write them [default: target/figures]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Use small sizes and few trials
    #[arg(long)]
    quick: bool,
}

fn all_names() -> impl Iterator<Item = &'static str> {
    EXPERIMENTS.iter().flat_map(|experiment| experiment.names).copied()
}

pub fn run(options: &Options, seed: u64) -> Result<()> {
    let folder = options.out.clone().unwrap_or_else(|| workspace_root().join("target/figures"));
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    // A folder that cannot be written should fail now, not after minutes of work.
    write_index(&folder)?;
    let wanted = |name: &str| options.names.is_empty() || options.names.iter().any(|n| n == name);
    for experiment in EXPERIMENTS.iter().filter(|e| e.names.iter().any(|name| wanted(name))) {
        let (started, bar) = (Instant::now(), progress_bar(experiment.names.join(", ")));
        let progress = |done: usize, total: usize| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        };
        let monte_carlo = MonteCarlo::new(seed, experiment.names[0], options.quick);
        let figures = (experiment.run)(&monte_carlo.with_progress(&progress))?;
        bar.finish_and_clear();
        for (name, figure) in experiment.names.iter().zip(figures).filter(|(name, _)| wanted(name))
        {
            let effort = if options.quick { " Drawn with --quick, below full size." } else { "" };
            write_figure(
                &folder,
                name,
                &figure,
                &format!("{} Seed {seed}.{effort}", figure.caption),
            )?;
            say(&format!("{name}: {:.1} s", started.elapsed().as_secs_f64()));
        }
        write_index(&folder)?;
    }
    Ok(writeln!(std::io::stdout(), "{}", folder.join("index.html").display())?)
}

/// No file of a figure is replaced until all of them are written.
fn write_figure(folder: &Path, name: &str, figure: &Figure, caption: &str) -> Result<()> {
    let contents = [
        ("svg", figure.chart.svg().into_bytes()),
        ("png", figure.chart.png()?),
        ("csv", figure.csv().into_bytes()),
        ("txt", format!("{caption}\n").into_bytes()),
    ];
    let mut files = Vec::new();
    for (extension, bytes) in contents {
        files.push(OutputFile::filled(&folder.join(name).with_extension(extension), |file| {
            file.write_all(&bytes)
        })?);
    }
    Ok(files.into_iter().try_for_each(OutputFile::commit)?)
}

/// Lists every figure in the folder, those of earlier runs too.
fn write_index(folder: &Path) -> Result<()> {
    let mut page = String::from(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>twolayer figures</title>\n\
         <style>body { font-family: sans-serif; max-width: 52rem; margin: auto } img { max-width: 100% }</style>\n\
         <h1>twolayer figures</h1>\n",
    );
    for name in all_names() {
        let Ok(caption) = fs::read_to_string(folder.join(name).with_extension("txt")) else {
            continue;
        };
        let caption = caption.replace('&', "&amp;").replace('<', "&lt;");
        writeln!(
            page,
            "<figure id=\"{name}\">\n<img src=\"{name}.svg\" alt=\"{name}\">\n<figcaption><b>{name}.</b> {caption}\
             <a href=\"{name}.png\">PNG</a>, <a href=\"{name}.csv\">CSV</a></figcaption>\n</figure>"
        )?;
    }
    Ok(OutputFile::filled(&folder.join("index.html"), |file| file.write_all(page.as_bytes()))?
        .commit()?)
}
