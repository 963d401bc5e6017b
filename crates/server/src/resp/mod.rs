//! The Redis protocol.

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use crate::Context;

pub(crate) async fn serve_connection(mut stream: impl AsyncRead + AsyncWrite + Unpin, _: Context) {
    let _ = stream.write_all(b"-ERR this build does not speak the Redis protocol\r\n").await;
}
