//! HTTP.

use tokio::io::{AsyncRead, AsyncWrite};

use crate::Context;

pub(crate) struct Api;

impl Api {
    pub fn new(_: &Context) -> Self {
        Self
    }

    pub async fn serve_connection(
        &self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
        context: &Context,
    ) {
        let reply = b"HTTP/1.1 501 Not Implemented\r\ncontent-length: 0\r\n\r\n";
        crate::listen::close_after(&mut stream, reply, context).await;
    }
}
