//! An HTTP client that sends exactly the bytes that a test asks for.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

pub struct Client<S = TcpStream> {
    pub stream: S,
    pub token: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    headers: Vec<(String, String)>,
    pub text: String,
}

impl<S: Read + Write> Client<S> {
    pub fn get(&mut self, path: &str) -> Reply {
        self.call("GET", path, "")
    }

    pub fn post(&mut self, path: &str, body: Value) -> Reply {
        self.call("POST", path, body.to_string())
    }

    pub fn submit(&mut self, operations: Value) -> Reply {
        self.post("/v1/operations", operations)
    }

    /// Sends a list of operations, all of which must apply.
    pub fn apply(&mut self, operations: Value) {
        for result in self.submit(operations).ok().as_array().unwrap() {
            assert_eq!(result["status"], "applied", "{result}");
        }
    }

    pub fn call(&mut self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Reply {
        self.send(method, path, body);
        self.reply()
    }

    pub fn send(&mut self, method: &str, path: &str, body: impl AsRef<[u8]>) {
        let body = body.as_ref();
        self.send_head(method, path, &format!("Content-Length: {}", body.len()));
        self.write(body);
    }

    pub fn send_head(&mut self, method: &str, path: &str, headers: &str) {
        let login = match &*self.token {
            "" => String::new(),
            token => format!("Authorization: Bearer {token}\r\n"),
        };
        self.write(format!("{method} {path} HTTP/1.1\r\nHost: test\r\n{login}{headers}\r\n\r\n"));
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.stream.write_all(bytes.as_ref()).unwrap();
    }

    pub fn reply(&mut self) -> Reply {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            let mut byte = [0];
            self.stream.read_exact(&mut byte).unwrap();
            head.push(byte[0]);
        }
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut parsed = httparse::Response::new(&mut headers);
        parsed.parse(&head).unwrap();
        let header = |it: &httparse::Header<'_>| {
            (it.name.to_lowercase(), String::from_utf8(it.value.into()).unwrap())
        };
        let headers = parsed.headers.iter().map(header).collect();
        let mut reply = Reply { status: parsed.code.unwrap(), headers, text: String::new() };
        let length = reply.header("content-length").map_or(0, |length| length.parse().unwrap());
        (&mut self.stream).take(length).read_to_string(&mut reply.text).unwrap();
        reply
    }

    /// Waits for the server to close the connection, having sent nothing more.
    pub fn expect_close(&mut self) {
        assert_eq!(self.stream.read(&mut [0]).unwrap(), 0);
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| &**value)
    }

    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        assert_eq!(self.header("content-type"), Some("application/json"));
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        self.json(200)
    }

    /// The message of an error that must have this status and code.
    #[track_caller]
    pub fn error(&self, status: u16, code: &str) -> String {
        let error = self.json(status);
        assert_eq!(error["code"], code, "{error}");
        error["message"].as_str().unwrap().into()
    }
}
