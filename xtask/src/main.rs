//! `cargo xtask`

use clap::Parser;

/// Project commands.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build a release archive, with its checksum.
    Dist(xtask::dist::Options),
    /// Time Tallyhold and its peers side by side, and print a Markdown table.
    Bench(xtask::bench::Options),
    /// Time three nodes and their failover, beside one node and three of TigerBeetle.
    BenchCluster(xtask::bench::cluster::Options),
    /// Time reading and matching bank statements beside DuckDB and mt-940.
    BenchReconcile(xtask::bench::reconcile::Options),
    /// Time each interface on small, large and awkward inputs, and print Markdown tables.
    BenchShapes(xtask::bench::shapes::Options),
    /// Time the sinks against PostgreSQL, and print a Markdown table.
    BenchSinks(xtask::bench::sinks::Options),
    /// Time Kafka sources and the sink beside bare clients, and print a Markdown table.
    BenchKafka(xtask::bench::kafka::Options),
    /// Time payments between two ledgers, and print a Markdown table.
    BenchSplit(xtask::bench::split::Options),
    /// Start real databases on loopback, and run the sinks' suite against each.
    TestSinks(xtask::test_sinks::Options),
    /// Time history queries beside MongoDB, and print a Markdown table.
    BenchHistory(xtask::bench::history::Options),
    /// Time a history server on a sharded MongoDB beside plain aggregations.
    BenchHistoryMongodb(xtask::bench::history::sharded::Options),
    /// Time the console's pages in Chromium, and print a Markdown table.
    BenchConsole(xtask::bench::history::console::Options),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Dist(options) => xtask::dist::run(&options),
        Task::Bench(options) => xtask::bench::run(&options),
        Task::BenchCluster(options) => xtask::bench::cluster::run(&options),
        Task::BenchReconcile(options) => xtask::bench::reconcile::run(&options),
        Task::BenchShapes(options) => xtask::bench::shapes::run(&options),
        Task::BenchSinks(options) => xtask::bench::sinks::run(&options),
        Task::BenchKafka(options) => xtask::bench::kafka::run(&options),
        Task::BenchSplit(options) => xtask::bench::split::run(&options),
        Task::TestSinks(options) => xtask::test_sinks::run(&options),
        Task::BenchHistory(options) => xtask::bench::history::run(&options),
        Task::BenchHistoryMongodb(options) => xtask::bench::history::sharded::run(&options),
        Task::BenchConsole(options) => xtask::bench::history::console::run(&options),
    }
}
