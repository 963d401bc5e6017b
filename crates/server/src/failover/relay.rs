//! Passing a Redis protocol connection to the leader, byte for byte.

use std::io;

use cluster::{NodeId, Stream};
use engine::Unavailable;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use super::Front;
use crate::listen::close_after;

const BUFFER_BYTES: usize = 64 << 10;

/// The leader keeps the limits on the client, and closes the connection when one is broken.
pub(super) async fn run<S>(front: &Front, mut client: S, leader: Stream, id: NodeId)
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    let (mut from_leader, mut to_leader) = tokio::io::split(leader);
    let (from_client, mut to_client) = tokio::io::split(&mut client);
    let commands = async {
        let mut from_client = BufReader::with_capacity(BUFFER_BYTES, from_client);
        let copy = tokio::io::copy_buf(&mut from_client, &mut to_leader);
        // Either way the leader answers what it has been sent, and then closes.
        drop(front.commons.shutdown.run_until_cancelled(copy).await);
        drop(to_leader.shutdown().await);
        std::future::pending().await
    };
    let replies = async {
        let (mut held, mut deposed) = (Vec::new(), std::pin::pin!(front.outlive(id)));
        loop {
            held.reserve(BUFFER_BYTES);
            let read = tokio::select! {
                biased;
                read = from_leader.read_buf(&mut held) => read.ok(),
                () = &mut deposed => None,
            };
            match read {
                Some(0) if held.is_empty() => return io::Result::Ok(String::new()),
                Some(0) | None => return Ok(format!("-UNAVAILABLE {}\r\n", Unavailable::Stopped)),
                Some(_) => {}
            }
            // Half a reply with an error behind it could read as a success.
            let whole = whole_bytes(&held);
            for piece in held[..whole].chunks(BUFFER_BYTES) {
                timeout(front.commons.limits.idle, to_client.write_all(piece)).await??;
            }
            timeout(front.commons.limits.idle, to_client.flush()).await??;
            held.drain(..whole);
        }
    };
    let last_words = tokio::select! {
        last_words = replies => last_words,
        never = commands => never,
    };
    if let Ok(last_words) = last_words {
        close_after(&mut client, last_words.as_bytes(), &front.commons).await;
    }
}

/// How much of `replies` is whole values. An array's header counts as one, since an error may stand
/// for any of its elements.
fn whole_bytes(replies: &[u8]) -> usize {
    let mut whole = 0;
    while let Some(line) = replies[whole..].iter().position(|&byte| byte == b'\n') {
        let text_bytes = match &replies[whole..whole + line] {
            [b'$' | b'=' | b'!', digits @ .., b'\r'] => {
                str::from_utf8(digits).ok().and_then(|it| it.parse::<usize>().ok())
            }
            _ => None,
        };
        let end = whole + line + 1 + text_bytes.map_or(0, |bytes| bytes + 2);
        if end > replies.len() {
            break;
        }
        whole = end;
    }
    whole
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cut_anywhere_leaves_only_whole_values() {
        let values =
            ["+OK\r\n", "*2\r\n", "$5\r\na\r\n$9\r\n", "$-1\r\n", "=6\r\ntxt:\n-\r\n", ":7\r\n"];
        let all = values.concat();
        let ends: Vec<usize> =
            (0..=values.len()).map(|count| values[..count].concat().len()).collect();
        for cut in 0..=all.len() {
            let expected = ends.iter().rfind(|&&end| end <= cut);
            assert_eq!(Some(&super::whole_bytes(&all.as_bytes()[..cut])), expected, "at {cut}");
        }
    }
}
