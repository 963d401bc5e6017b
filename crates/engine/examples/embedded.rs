//! A ledger inside your own program: `cargo run -p tallyhold-engine --example embedded -- FOLDER`.
//!
//! Run it twice. The second time every operation is a duplicate, and the balance is the same.

use std::error::Error;
use std::path::PathBuf;

use tallyhold_engine::model::{Action, Commands, Operation};
use tallyhold_engine::{Engine, Options};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args().nth(1).ok_or("name a folder for the ledger")?);
    let engine = Engine::open(&folder, Options::default())?;

    let (account, asset) = ("alice", "USD");
    let open = |account| Action::OpenAccount {
        account,
        customers: vec![],
        channel: false,
        open_on_deposit: false,
    };
    let freeze =
        |amount| Action::Freeze { account, asset, amount, deadline: None, if_version: None };
    let fill = Action::Settle {
        hold: "order-1",
        to: "shop",
        amount: "59.90".parse()?,
        payment: false,
        last: true,
        spent: None,
    };

    let mut commands = Commands::new();
    for (id, action) in [
        ("", Action::DefineAsset { asset, scale: 2 }),
        ("", open(account)),
        ("", open("shop")),
        ("pay-1", Action::Deposit { account, asset, amount: 100.into(), channel: None }),
        ("order-1", freeze(80.into())),
        ("order-2", freeze(80.into())),
        ("fill-1", fill),
    ] {
        commands.push(&Operation::new(id, action))?;
    }

    // In async code, `engine.enqueue(..).await.await` does the same without blocking.
    let answer = engine.submit(&"example".into(), commands)?;
    for (index, receipt) in answer.receipts.iter().enumerate().skip(3) {
        let (id, again) =
            (answer.commands.id(index), if receipt.duplicate { " (duplicate)" } else { "" });
        match &receipt.outcome {
            Ok(applied) => println!("{id}: applied as {}{again}", applied.sequence),
            Err(refusal) => println!("{id}: refused, {refusal}{again}"),
        }
    }

    let balance = engine.read(move |ledger| ledger.balance(account, asset)).wait()??;
    println!("{account} has {} {asset} available and {} frozen", balance.available, balance.frozen);
    Ok(engine.close()?)
}
