//! Split ledgers that read one topic, keyed by account.

use kafka::rdkafka::consumer::Consumer;
use kafka::rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use kafka::rdkafka::{Message, Offset, TopicPartitionList};
use service::split::partition_of;

use super::broker::Broker;
use super::{act, cases, configure, deposit, read, status};
use crate::harness::{PATIENCE, Server, eventually};
use crate::split::{pair, settle, transfer};

/// Sends each key and payload where librdkafka's partitioner for Java's hash puts it.
fn send(broker: &Broker, messages: impl IntoIterator<Item = (String, String)>) {
    let mut settings = broker.settings();
    let producer: BaseProducer = settings.set("partitioner", "murmur2_random").create().unwrap();
    for (key, payload) in messages {
        producer.send(BaseRecord::to("keyed").key(&key).payload(&payload)).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
}

fn keyed(partitions: i32) -> Broker {
    let broker = Broker::mock();
    broker.faults().create_topic("keyed", partitions, 1).unwrap();
    broker
}

#[test]
fn an_accounts_partition_is_the_one_that_librdkafka_chooses() {
    let (broker, mut dice) = (keyed(13), fastrand::Rng::with_seed(1));
    let key = |_| (0..dice.usize(1..32)).map(|_| dice.char(' '..='\u{4fff}')).collect::<String>();
    send(&broker, (0..500).map(key).map(|key| (key, String::new())));
    let (consumer, mut all) = (broker.member(), TopicPartitionList::new());
    all.add_partition_range("keyed", 0, 12);
    all.set_all_offsets(Offset::Beginning).unwrap();
    consumer.assign(&all).unwrap();
    for _ in 0..500 {
        let message = eventually("a message", || consumer.poll(PATIENCE)?.ok());
        let key = str::from_utf8(message.key().unwrap()).unwrap();
        assert_eq!(partition_of(key, 13).cast_signed(), message.partition(), "{key}");
    }
}

#[test]
fn each_ledger_reads_its_own_partitions() {
    let broker = keyed(24);
    let [east, west] = pair(&broker.source().replace("['events']", "['keyed']"));
    let (mut east, west) = (east.funded(&[("ada", 0)]), west.funded(&[("di", 0)]));
    let messages = [
        ("ada", deposit("ada", 10)),
        ("di", deposit("di", 20)),
        ("ada", transfer("p", "ada", "di", 3).to_string()),
        ("ada", deposit("di", 40)),
    ];
    send(&broker, messages.map(|(key, payload)| (key.to_owned(), payload)));
    assert_eq!(read(&east, 3)["partitions"].as_array().unwrap().len(), 12);
    read(&west, 1);
    settle(&east);
    let [case] = &cases(&east, "all")[..] else { panic!() };
    assert_eq!(case["detail"]["problems"][0]["code"], "wrong_ledger");
    assert!(act(&east, case, "retry").1["message"].as_str().unwrap().contains(&west.url));
    assert_eq!([east.usd("ada"), west.usd("di")], ["7.00 7.00 0.00", "23.00 23.00 0.00"]);
    assert!(cases(&west, "all").is_empty());

    // This topic has three partitions, which are not the split's.
    let file = |east: &Server| std::fs::read_to_string(east.folder.path().join("tallyhold.toml"));
    let other = file(&east).unwrap().replace("['keyed']", "['events']");
    broker.send(2, [deposit("ada", 1)]);
    configure(&mut east, &other);
    status(&east, "sources", |it| it["error"].to_string().contains("it has 3 partitions"));
    configure(&mut east, &(other + "all_partitions = true"));
    read(&east, 1);
    assert_eq!(east.usd("ada"), "8.00 8.00 0.00");
}
