//! `cargo xtask bench-shapes`: what nobody has tuned for.
//!
//! The other benchmarks each have a peer and one kind of input. This one has neither. It sends
//! awkward operations through every interface, and puts the ledger in awkward states, at two sizes.
//! A figure is judged by its neighbours in the table, and by how it grows with the job.

mod interfaces;
mod operations;
mod play;
mod scenes;
mod sinks;

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use interfaces::Interface;
use operations::Shape;
use scenes::Scene;

use super::setup::Setup;
use super::table::grouped;
use crate::servers::Tallyhold;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    setup: Setup,
    /// Send only these shapes of operation.
    #[arg(long, value_name = "SHAPE", value_enum, value_delimiter = ',')]
    shapes: Vec<Shape>,
    /// Send them only through these.
    #[arg(long, value_name = "INTERFACE", value_enum, value_delimiter = ',')]
    interfaces: Vec<Interface>,
    /// Play only these scenes.
    #[arg(long, value_name = "SCENE", value_enum, value_delimiter = ',')]
    scenes: Vec<Scene>,
    /// Do only this share of the work.
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..=1000))]
    percent: u64,
}

const PATIENCE: std::time::Duration = std::time::Duration::from_secs(300);
/// The small size is the large one divided by this.
const SMALL_DIVISOR: u64 = 100;

struct Stage {
    binary: PathBuf,
    scratch: PathBuf,
}

impl Stage {
    fn server(&self) -> Result<Tallyhold> {
        Tallyhold::start(&self.binary, &self.scratch)
    }
}

/// Those that were chosen, or all of them if `by_default`.
fn chosen<T: ValueEnum + 'static>(given: &[T], by_default: bool) -> &[T] {
    if given.is_empty() && by_default { T::value_variants() } else { given }
}

/// The first line of a choice's help.
fn title(choice: &impl ValueEnum) -> String {
    let value = choice.to_possible_value().expect("none is hidden");
    value.get_help().expect("each has its help").to_string()
}

pub fn run(options: &Options) -> Result<()> {
    let stage = Stage { binary: options.setup.binary()?, scratch: options.setup.scratch.clone() };
    let sizes =
        |large: u64| [large / SMALL_DIVISOR, large].map(|it| (it * options.percent / 100).max(1));
    let wants_shapes = !options.shapes.is_empty() || !options.interfaces.is_empty();

    let shapes = chosen(&options.shapes, wants_shapes || options.scenes.is_empty());
    let interfaces = chosen(&options.interfaces, true);
    if !shapes.is_empty() {
        let names: Vec<_> = interfaces.iter().map(title).collect();
        println!("| thousands a second: small, large | {} |", names.join(" | "));
        println!("|---|{}", "---:|".repeat(names.len()));
    }
    for &shape in shapes {
        let cell = |interface: &Interface| {
            let rate = |count| {
                anyhow::Ok(grouped((interface.rate(&stage, shape, count)? / 1e3).round() as u64))
            };
            let [small, large] = sizes(interface.share_of(shape.large_count()));
            anyhow::Ok(format!("{}; {}", rate(small)?, rate(large)?))
        };
        let cells = interfaces.iter().map(cell).collect::<Result<Vec<_>>>()?;
        println!("| {} | {} |", title(&shape), cells.join(" | "));
    }

    let scenes = chosen(&options.scenes, !wants_shapes);
    if !scenes.is_empty() {
        println!("\n| state | work | small | large |\n|---|---|---:|---:|");
    }
    for scene in scenes {
        let sizes = sizes(scene.large_count());
        let (small, large) = (scene.play(&stage, sizes[0])?, scene.play(&stage, sizes[1])?);
        let mut state =
            format!("{}: {} and {}", title(scene), grouped(sizes[0]), grouped(sizes[1]));
        for ((work, small), (_, large)) in small.iter().zip(&large) {
            println!("| {} | {work} | {small} | {large} |", std::mem::take(&mut state));
        }
    }
    Ok(())
}
