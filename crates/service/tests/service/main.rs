//! The service over a real engine.

mod cases;
