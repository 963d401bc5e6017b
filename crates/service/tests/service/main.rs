//! The service over a real engine.

mod admin_token;
mod blobs;
mod cases;
mod split;
